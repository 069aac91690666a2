given: {opts: {__role: master}}
cases:
- state: salt.state
  args: {tgt: web*, sls: [nginx]}
  given: {master: {_gather: {web2: {retcode: 0, ret: {nginx: {result: true, changes: {new: "1.22"}}}}}}}
  changes: {out: highstate, ret: {web2: {nginx: ...}}}
  settles: false
  sends: [{_gather: {tgt: web*, fun: state.sls, arg: [nginx], kwarg: {queue: false, concurrent: false}, ...: ...}}]
- state: salt.state
  args: {tgt: web*, highstate: true}
  given: {master: {_gather: {web2: {failed: true, reason: No response}}}}
  predicts: {result: false}
  result: false
  changes: {out: highstate, ret: {web2: false}}
  comment: "Run failed on minions: web2..."
- state: salt.function
  args: {name: service.restart, tgt: web*, arg: [nginx]}
  given: {master: {_gather: {web2: {ret: true, retcode: 0}}}}
  changes: {ret: {web2: true}}
  settles: false
  sends: [{_gather: {tgt: web*, fun: service.restart, arg: [nginx], ...: ...}}]
- state: salt.runner
  args: {name: fileserver.update}
  given: {master: {_runner: {success: true, return: true}}}
  changes: {return: true}
  settles: false
  sends: [{_runner: {fun: fileserver.update, ...: ...}}]
- state: salt.parallel_runners
  args: {name: both, runners: {fileserver.update: null, up: [{name: manage.up}, {kwarg: {tgt: web*}}]}}
  given: {master: {_runners: [{success: true, return: true}, {success: true, return: [web2]}]}}
  changes: {ret: {fileserver.update: true, up: [web2]}}
  settles: false
- state: salt.wheel
  args: {name: key.accept, match: web2}
  given: {master: {_wheel: {success: true, return: {minions: [web2]}}}}
  changes: {return: {minions: [web2]}}
  settles: false
  sends: [{_wheel: {fun: key.accept, kwarg: {match: web2}, ...: ...}}]
- state: salt.wait_for_event
  args: {name: salt/minion/*/start, id_list: [web2], timeout: 60}
  given: {master: {_await_events: [web2]}}
  changes: {minions_seen: [web2]}
  settles: false
- state: salt.wait_for_event
  args: {name: salt/minion/*/start, id_list: web2}
  given: {master: {_await_events: []}}
  predicts: {result: null}
  result: false
  comment: Timeout value reached...
