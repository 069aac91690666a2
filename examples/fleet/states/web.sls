{{ opts.root_dir }}/site/app.conf:
  file.managed:
    - source: salt://files/app.conf.jinja
    - template: jinja
    - makedirs: True

reload-app:
  cmd.run:
    - name: echo reloaded {{ grains.id }}
    - onchanges:
      - file: {{ opts.root_dir }}/site/app.conf
