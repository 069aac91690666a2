given: {grains: {app: {port: 80}, tier: gold}}
cases:
- {call: grains.append, args: [roles, db], returns: {roles: [web, db]}, files: &both {$MINION/grains: "roles:\n- web\n- db\n"}}
- {call: grains.append, args: [tier, silver], returns: The key tier is not a valid list}
- {call: grains.delkey, args: ["app:port"], returns: {comment: "", changes: {app: {}}, result: true}, files: {$MINION/grains: "app: {}\n"}}
- {call: grains.delval, args: [tier], returns: {comment: "", changes: {tier: null}, result: true}, files: {$MINION/grains: "tier: null\n"}}
- {call: grains.equals, args: [os, Debian], returns: true}
- {call: grains.fetch, args: [os], returns: Debian}
- {call: grains.filter_by, args: [{Debian: apache2, RedHat: httpd}], returns: apache2}
- call: grains.filter_by
  args: [{common: {port: 80}, "Arch*": {pkg: a}, default: {pkg: b}}]
  kwargs: {base: common, merge: {user: www}}
  returns: {port: 80, pkg: b, user: www}
- {call: grains.get, args: ["app:port"], returns: 80}
- {call: grains.get, args: ["app:host", localhost], returns: localhost}
- {call: grains.has_value, args: ["app:port"], returns: true}
- {call: grains.has_value, args: [nothing], returns: false}
- {call: grains.item, args: [os, osrelease], returns: {os: Debian, osrelease: "12"}}
- {call: grains.items, returns: {id: web1, os: Debian, ...: ...}}
- {call: grains.items, kwargs: {sanitize: true}, returns: {id: MINION.DOMAINNAME, host: MINION, ...: ...}}
- {call: grains.ls, returns: [app, fqdn, host, id, ...]}
- {call: grains.remove, args: [roles, web], returns: {roles: []}, files: {$MINION/grains: "roles: []\n"}}
- call: grains.set
  args: ["app:host", db1]
  returns: {comment: "", changes: {app: {port: 80, host: db1}}, result: true}
  files: {$MINION/grains: "app:\n  host: db1\n  port: 80\n"}
- {call: grains.set, args: [app, none], returns: {comment: ...force=True..., changes: {}, result: false}, files: {$MINION/grains: null}}
- {call: grains.setval, args: [rack, 12], returns: {rack: 12}, files: {$MINION/grains: "rack: 12\n"}}
- call: grains.setvals
  args: [{rack: 12, row: b}]
  given: {files: {$MINION/grains: "site: ams\n"}}
  returns: {rack: 12, row: b}
  files: {$MINION/grains: "rack: 12\nrow: b\nsite: ams\n"}

- {state: grains.absent, args: {name: tier}, changes: {grain: tier, value: null}, files: {$MINION/grains: "tier: null\n"}}
- {state: grains.append, args: {name: roles, value: db}, changes: {added: db}, files: *both}
- {state: grains.append, args: {name: nothing, value: db}, result: false, comment: Grain nothing does not exist...}
- {state: grains.exists, args: {name: "app:port"}}
- {state: grains.exists, args: {name: nothing}, result: false}
- {state: grains.list_absent, args: {name: roles, value: web}, changes: {deleted: [web]}, files: {$MINION/grains: "roles: []\n"}}
- {state: grains.list_present, args: {name: roles, value: [web, db]}, changes: {new: {roles: [web, db]}}, files: *both}
- state: grains.present
  args: {name: rack, value: 12}
  predicts: {changes: {new: rack}}
  changes: {rack: 12}
  files: {$MINION/grains: "rack: 12\n"}
