cases:
- {call: defaults.deepcopy, args: [{ports: [80]}], returns: {ports: [80]}}
- {call: defaults.get, args: ["nginx:server:port"], given: {tree: {nginx/defaults.yaml: "server: {port: 80}"}}, returns: 80}
- {call: defaults.get, args: ["nginx:user", www], returns: www}
- {call: defaults.merge, args: [{db: {host: a, port: 1}}, {db: {port: 2}}], returns: {db: {host: a, port: 2}}}
- {call: defaults.merge, args: [{ports: [80]}, {ports: [443]}], kwargs: {merge_lists: true}, returns: {ports: [80, 443]}}
- {call: defaults.merge, args: [null, {a: 1}], error: ...is None...}
- {call: defaults.update, args: [{web1: {port: 81}, web2: {}}, {port: 80}], returns: {web1: {port: 81}, web2: {port: 80}}}
