# The store is MessagePack. These bytes are {"role": "web"}.
given: {files: {$MINION/var/cache/salt/minion/datastore: !!binary gaRyb2xlo3dlYg==}}
cases:
- call: data.cas
  args: [role, db, web]
  returns: true
  files: &db {$MINION/var/cache/salt/minion/datastore: !!binary gaRyb2xlomRi}
- call: data.cas
  args: [role, db, mail]
  returns: false
  files: {$MINION/var/cache/salt/minion/datastore: !!binary gaRyb2xlo3dlYg==}
- {call: data.clear, returns: true, files: {$MINION/var/cache/salt/minion/datastore: null}}
- {call: data.dump, args: [{role: db}], returns: true, files: *db}
- {call: data.get, args: [role], returns: web}
- {call: data.get, args: [[role, tier], none], returns: [web, none]}
- {call: data.has_key, args: [role], returns: true}
- {call: data.items, returns: {role: web}}
- {call: data.keys, returns: [role]}
- {call: data.load, returns: {role: web}}
- {call: data.load, given: {files: {$MINION/var/cache/salt/minion/datastore: text}}, error: ...is damaged...}
- {call: data.pop, args: [role], returns: web, files: {$MINION/var/cache/salt/minion/datastore: !!binary gA==}}
- {call: data.update, args: [role, db], returns: true, files: *db}
- {call: data.values, returns: [web]}
