base:
  'role:web':
    - match: grain
    - web
  'db*':
    - db
