cases:
- {call: temp.dir, kwargs: {prefix: build-, parent: $MINION}, returns: $MINION/build-...}
- {call: temp.file, kwargs: {suffix: .txt, parent: $MINION}, returns: $MINION/tmp....txt}
- {call: temp.file, kwargs: {parent: /missing}, error: ...does not exist}
