cases:
- {call: test.arg, args: [one, 2], kwargs: {loud: true}, returns: {args: [one, 2], kwargs: {loud: true}}}
- {call: test.arg_clean, args: [one], kwargs: {size: 2}, returns: {args: [one], kwargs: {size: 2}}}
- {call: test.arg_repr, args: [one], kwargs: {size: 2}, returns: {args: "('one',)", kwargs: "{'size': 2}"}}
- {call: test.arg_type, args: [1], kwargs: {loud: true}, returns: {args: ["<class 'int'>"], kwargs: {loud: "<class 'bool'>"}}}
- {call: test.assertion, args: [true], returns: null}
- {call: test.assertion, args: [false], error: AssertionError}
- {call: test.collatz, args: [3], returns: [[3, 10, 5, 16, 8, 4, 2], ...]}
- {call: test.conf_test, given: {opts: {test.foo: bar}}, returns: bar}
- {call: test.conf_test, returns: unconfigured}
- {call: test.cross_test, args: [test.echo, [hello]], returns: hello}
- {call: test.echo, args: [hello], returns: hello}
- {call: test.exception, args: [Out of cheese], error: Out of cheese}
- {call: test.false, returns: false}
- {call: test.fib, args: [10], returns: [55, ...]}
- {call: test.get_opts, returns: {id: web1, ...: ...}}
- {call: test.kwarg, kwargs: {port: 80}, returns: {port: 80}}
- {call: test.opts_pkg, returns: {id: web1, grains: {os: Debian, ...: ...}, ...: ...}}
- {call: test.outputter, args: [[1, 2]], returns: [1, 2]}
- {call: test.ping, returns: true}
- {call: test.ping, args: [1], error: "...more positional arguments..."}
- {call: test.provider, args: [pkg], returns: aptpkg}
- {call: test.provider, args: [pkg], machine: redhat, returns: yumpkg}
- {call: test.provider, args: [service], machine: systemd, returns: systemd_service}
- {call: test.provider, args: [nothing], returns: ""}
- {call: test.raise_exception, args: [TypeError, Wrong type], error: "TypeError: Wrong type"}
- {call: test.rand_sleep, args: [5], returns: true, runs: [(sleep) ...]}
# With a size of 0 the number is 0, and these are the digests of "0".
- {call: test.rand_str, kwargs: {size: 0, hash_type: md5}, returns: cfcd208495d565ef66e7dff9f98764da}
- {call: test.random_hash, returns: ...}
- {call: test.random_hash, kwargs: {size: 0}, returns: 5feceb66ffc86f38d952786c6d696c79c2dbc239dd4e91b46729d73a27fb57e9}
- {call: test.retcode, args: [3], returns: true, retcode: 3}
- {call: test.sleep, args: [2], returns: true, runs: [(sleep) 2]}
- {call: test.true, returns: true}
- {call: test.try, args: [test.echo], kwargs: {text: hello}, returns: hello}
- {call: test.try, args: [test.exception], returns: null}
- {call: test.try, args: [test.exception, true], returns: Test Exception}
- {call: test.version, returns: 3008...}
- {call: test.versions, returns: "Salt Version:...Natron: ..."}
- {call: test.versions_information, returns: {Salt Version: {Salt: 3008..., Natron: ...}}}
- {call: test.versions_report, returns: "Salt Version:\n    Salt: 3008..."}

- state: test.check_pillar
  args: {string: ["db:host"], integer: ["db:port"]}
  given: {pillar: {db: {host: db1, port: 5432}}}
- state: test.check_pillar
  args: {present: [absent], listing: [db]}
  given: {pillar: {db: text}}
  result: false
  comment: "Pillar key \"absent\" is missing.\nPillar key \"db\" is not a list."
- state: test.configurable_test_state
  args: {changes: false, result: true, comment: All is well}
  comment: All is well
- state: test.configurable_test_state
  args: {result: false, warnings: [Careful]}
  result: false
  changes: &pretended {testing: {old: Unchanged, new: Something pretended to change}}
  warnings: [Careful]
- {state: test.fail_with_changes, args: {comment: Broken}, result: false, changes: *pretended, comment: Broken}
- {state: test.fail_without_changes, args: {comment: Set db in pillar}, result: false, comment: Set db in pillar}
- {state: test.nop, args: {name: all-done}, comment: Success!}
- {state: test.show_notification, args: {text: Reboot when you can}, comment: Reboot when you can}
- {state: test.succeed_with_changes, args: {comment: Done}, changes: *pretended, comment: Done, settles: false}
- {state: test.succeed_without_changes, args: {comment: Fine}, comment: Fine}
- state: test.succeed_without_changes
  watched: true
  predicts: {result: true}
  changes: {Requisites with changes: ["test: trigger"]}
  comment: Watch statement fired.
- {call: test.providers, returns: {aptpkg: pkg, cmdmod: cmd, file: file, ...: ...}}
