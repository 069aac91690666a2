given: {tree: {app/map.jinja: "", app/web/init.sls: "port: {{ port }}"}}
cases:
- call: slsutil.banner
  kwargs: {width: 16, title: MANAGED, text: Do not edit}
  returns: |-
    ################
    #              #
    #   MANAGED    #
    #              #
    # Do not edit  #
    ################
- {call: slsutil.boolstr, args: [true, enabled, disabled], returns: enabled}
- {call: slsutil.deserialize, args: [yaml, "port: 80"], returns: {port: 80}}
- {call: slsutil.dir_exists, args: [app/web], returns: true}
- {call: slsutil.file_exists, args: [app/map.jinja], returns: true}
- {call: slsutil.file_exists, args: [app], returns: false}
- {call: slsutil.findup, args: [app/web, map.jinja], returns: app/map.jinja}
- {call: slsutil.findup, args: [app/web, nothing], error: ...not found...}
- {call: slsutil.merge, args: [{db: {host: a}}, {db: {port: 1}}], returns: {db: {host: a, port: 1}}}
- {call: slsutil.merge, args: [{db: {host: a}}, {db: {port: 1}}], kwargs: {strategy: overwrite}, returns: {db: {port: 1}}}
- {call: slsutil.merge_all, args: [[{a: 1}, {b: 2}, {a: 3}]], returns: {a: 3, b: 2}}
- {call: slsutil.path_exists, args: [app], returns: true}
- {call: slsutil.renderer, args: ["salt://app/web/init.sls"], kwargs: {port: 80}, returns: {port: 80}}
- {call: slsutil.renderer, args: [/etc/app.sls], given: {files: {/etc/app.sls: "os: {{ grains.os }}"}}, returns: {os: Debian}}
# The filters that look at the machine.
- call: slsutil.renderer
  kwargs:
    string: >-
      [{{ '/srv/a' | is_empty }}, {{ '/etc/hosts' | is_text_file }}, {{ '/etc/hosts' | is_bin_file }},
      {{ '/srv' | list_files }}, {{ 'web1' | dns_check(80) }}]
  given: {files: {/srv/a: ""}, commands: {"(connect) tcp 10.0.0.5:80": 0}}
  returns: [true, true, false, [/srv, /srv/a], 10.0.0.5]
- {call: slsutil.serialize, args: [json, {port: 80}], returns: '{"port": 80}'}
- {call: slsutil.update, args: [{db: {host: a}}, {db: {port: 1}}], returns: {db: {host: a, port: 1}}}
