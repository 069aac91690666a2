cases:
- state: module.run
  args: {cmd.run: [sync]}
  changes: {cmd.run: ""}
  runs: [sync]
  settles: false
- {state: module.run, args: {name: test.echo, text: hello}, changes: {ret: hello}, settles: false}
- {state: module.run, args: {test.false: []}, predicts: {result: null}, result: false}
- {state: module.run, args: {test.nothing: []}, result: false, comment: ...not available...}
- {state: module.wait, args: {cmd.run: [sync]}}
- {state: module.wait, args: {cmd.run: [sync]}, watched: true, changes: {cmd.run: ""}, runs: [sync]}
- {state: module.watch, args: {test.echo: [hello]}, watched: true, changes: {test.echo: hello}}
