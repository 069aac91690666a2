site:
  title: Hello from Natron
  port: 8080
  pages: [index, about]
