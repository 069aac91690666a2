given:
  pillar_tree:
    top.sls: "base: {'*': [db]}"
    db.sls: "{db: {host: db1, port: 5432}, env: production}"
cases:
- {call: pillar.data, returns: &all {db: {host: db1, port: 5432}, env: production}}
- {call: pillar.fetch, args: [env], returns: production}
- {call: pillar.file_exists, args: [db.sls], returns: true}
- {call: pillar.file_exists, args: [db.sls, other], returns: false}
- {call: pillar.filter_by, args: [{prod*: 3, default: 1}, env], returns: 3}
- {call: pillar.get, args: ["db:host"], returns: db1}
- {call: pillar.get, args: [db, {user: app}], kwargs: {merge: true}, returns: {user: app, host: db1, port: 5432}}
- {call: pillar.get, args: [nothing], given: {opts: {pillar_raise_on_missing: true}}, error: "Pillar key not found: nothing"}
- {call: pillar.item, args: [env, "db:port"], returns: {env: production, "db:port": 5432}}
- {call: pillar.items, returns: *all}
- {call: pillar.keys, args: [db], returns: [host, port]}
- {call: pillar.keys, args: [env], error: ...not a dict}
- {call: pillar.ls, returns: [db, env]}
- {call: pillar.obfuscate, returns: {db: {host: <str>, port: <int>}, env: <str>}}
- {call: pillar.raw, returns: *all}
