cases:
- {call: environ.get, args: [HOME], returns: /root}
- {call: environ.get, args: [EDITOR, vi], returns: vi}
- {call: environ.has_value, args: [HOME, /root], returns: true}
- {call: environ.has_value, args: [EDITOR], returns: false}
- {call: environ.item, args: [[HOME, EDITOR]], returns: {HOME: /root, EDITOR: ""}}
- {call: environ.items, returns: {HOME: /root, PATH: "/usr/bin:/bin", SHELL: /bin/sh}}
- {call: environ.setval, args: [EDITOR, vim], returns: vim}
- {call: environ.setenv, args: [{EDITOR: vim}], kwargs: {update_minion: true}, returns: {EDITOR: vim}, sends: [{set_environment: {EDITOR: vim}}]}
- {call: environ.setenv, args: [{PORT: 80}], returns: false}
# Each job starts with the minion's environment.
- {state: environ.setenv, args: {name: EDITOR, value: vim}, predicts: {result: true}, changes: {EDITOR: vim}, settles: false}
- {state: environ.setenv, args: {name: HOME, value: /root}}
