{% set site = pillar['site'] %}
{% set home = grains['cwd'] ~ '/out/www' %}

site folder:
  file.directory:
    - name: {{ home | json }}
    - makedirs: True

{% for page in site.pages %}
{{ page }} page:
  file.managed:
    - name: {{ (home ~ '/' ~ page ~ '.html') | json }}
    - source: salt://{{ tpldir }}/files/page.html.jinja
    - template: jinja
    - context:
        page: {{ page }}
    - require:
      - file: site folder
{% endfor %}

server settings:
  file.managed:
    - name: {{ (home ~ '/server.conf') | json }}
    - contents: |
        port = {{ site.port }}
        workers = {{ grains['num_cpus'] }}
    - require:
      - file: site folder

reload server:
  cmd.run:
    - name: echo "reloading with $(head -n 1 server.conf)"
    - cwd: {{ home | json }}
    - onchanges:
      - file: server settings
