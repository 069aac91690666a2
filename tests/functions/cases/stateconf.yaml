cases:
- {state: stateconf.context, args: {name: params, port: 80}, comment: ""}
- {state: stateconf.set, args: {name: params, port: 80}, comment: ""}
