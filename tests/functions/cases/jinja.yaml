given:
  tree:
    app/map.jinja: "{% set app = {'os': grains.os} %}"
    app/defaults.yaml: "port: {{ 40 * 2 }}"
    app/defaults.json: '{"port": 80}'
cases:
- {call: jinja.import_json, args: [app/defaults.json], returns: {port: 80}}
- {call: jinja.import_yaml, args: [app/defaults.yaml], returns: {port: 80}}
- {call: jinja.load_map, args: [app/map.jinja, app], returns: {os: Debian}}
- {call: jinja.load_map, args: [app/map.jinja, "app %}"], error: ...name of a variable}
