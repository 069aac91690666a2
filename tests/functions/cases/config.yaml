given:
  opts: {app.port: 80, hosts: [a], limits: {soft: 1}}
  grains: {tier: gold, app.port: 81}
  pillar: {nginx: {port: 8080}, tier: silver, hosts: [b], limits: {soft: 2, hard: 3}}
cases:
- {call: config.get, args: ["nginx:port"], returns: 8080}
- {call: config.get, args: [tier], returns: gold}
- {call: config.get, args: [tier], kwargs: {omit_grains: true}, returns: silver}
- {call: config.get, args: [nginx/user, nobody], kwargs: {delimiter: /}, returns: nobody}
- {call: config.get, args: [limits], kwargs: {merge: recurse}, returns: {soft: 1, hard: 3}}
- {call: config.option, args: [tier], returns: gold}
- {call: config.option, args: [app.*], kwargs: {wildcard: true}, returns: {app.port: 80}}
- {call: config.option, args: [nothing], returns: ""}
- {call: config.merge, args: [hosts], returns: [a, b]}
- {call: config.merge, args: [limits], returns: {soft: 1, hard: 3}}
- {call: config.dot_vals, args: [app], returns: {app.port: 80}}
- {call: config.items, returns: {id: web1, ...: ...}}
- {call: config.backup_mode, given: {opts: {backup_mode: minion}}, returns: minion}
- {call: config.backup_mode, args: [both], returns: both}
- {call: config.manage_mode, args: [644], returns: "0644"}
- {call: config.manage_mode, args: [null], returns: null}
- {call: config.valid_fileproto, args: ["salt://motd"], returns: true}
- {call: config.valid_fileproto, args: ["gopher://motd"], returns: false}
