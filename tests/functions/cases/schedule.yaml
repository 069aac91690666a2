given:
  minion:
    schedule:
      highstate: {function: state.apply, hours: 1, name: highstate, maxrunning: 1, jid_include: true, enabled: true}
    next_run: {highstate: "2024-03-01T11:00:00"}
cases:
- {call: schedule.list, returns: "schedule:\n  highstate:\n...function: state.apply\n...saved: false\n"}
- {call: schedule.list, kwargs: {return_yaml: false}, returns: {highstate: {function: state.apply, hours: 1, ...: ...}}}
- {call: schedule.job_status, args: [highstate], returns: {function: state.apply, _next_fire_time: "2024-03-01T11:00:00", ...: ...}}
- {call: schedule.job_status, args: [highstate, "%H.%M h"], returns: {_next_fire_time: 11.00 h, ...: ...}}
- {call: schedule.job_status, args: [nothing], returns: {}}
- call: schedule.skip_job
  args: [highstate, "2124-03-01T11:00:00"]
  returns: {result: true, comment: Added Skip Job highstate in schedule.}
  sends: [{change_schedule: {highstate: {skip_explicit: &skipped [{time: "2124-03-01T11:00:00", time_fmt: "%Y-%m-%dT%H:%M:%S"}], ...: ...}}}]
- {call: schedule.skip_job, args: [highstate, soon], error: ...`current_time` is not a time in the form..., sends: []}
- call: schedule.postpone_job
  args: [highstate, "2124-03-01T11:00:00", "2124-03-01T11:20:00"]
  returns: {result: true, comment: Postponed Job highstate in schedule.}
  sends: [{change_schedule: {highstate: {skip_explicit: *skipped, run_explicit: [{time: "2124-03-01T11:20:00", ...: ...}], ...: ...}}}]
- {call: schedule.skip_job, args: [highstate, "2024-03-01T11:00:00"], error: ...is a time that has passed, sends: []}
- call: schedule.copy
  args: [highstate, db*]
  given: &taken {master: {minion_pub: {jid: "1", minions: [db1]}, pub_ret: {db1: {ret: {result: true}}}}}
  returns: {result: true, minions: [db1], ...: ...}
  runs: [(sleep) ...]
  sends: [{minion_pub: {tgt: db*, fun: schedule.add, arg: [{name: highstate, hours: 1, ...: ...}], ...: ...}}, {pub_ret: ...}]
- call: schedule.move
  args: [highstate, db*]
  given: *taken
  returns: {result: true, minions: [db1], ...: ...}
  runs: [(sleep) ...]
  sends: [{minion_pub: ...}, {pub_ret: ...}, {change_schedule: {}}]
- call: schedule.move
  args: [highstate, db*]
  given: {master: {minion_pub: {jid: "1", minions: [db1]}, pub_ret: {db1: {ret: {result: false}}}}}
  returns: {result: false, minions: [db1], ...: ...}
  runs: [(sleep) ...]
  sends: [{minion_pub: ...}, {pub_ret: ...}]
- {call: schedule.is_enabled, returns: true}
- {call: schedule.is_enabled, args: [highstate], returns: {enabled: true, ...: ...}}
- call: schedule.build_schedule_item
  args: [ping]
  kwargs: {function: test.ping, minutes: 5}
  returns: &ping {name: ping, function: test.ping, minutes: 5, enabled: true, maxrunning: 1, jid_include: true}
- call: schedule.add
  args: [ping]
  kwargs: {function: test.ping, minutes: 5}
  returns: {result: true, changes: {ping: added}, ...: ...}
  sends: [{change_schedule: {highstate: ..., ping: *ping}}]
- {call: schedule.add, args: [highstate], kwargs: {function: test.ping}, returns: {result: false, ...: ...}, sends: []}
- call: schedule.modify
  args: [highstate]
  kwargs: {hours: 2}
  returns: {result: true, comment: "Modified job: highstate in schedule.", ...: ...}
  sends: [{change_schedule: {highstate: {function: state.apply, hours: 2, ...: ...}}}]
- {call: schedule.delete, args: [highstate], returns: &removed {result: true, changes: {highstate: removed}, ...: ...}, sends: [{change_schedule: {}}]}
- {call: schedule.purge, returns: *removed, sends: [{change_schedule: {}}]}
- call: schedule.disable_job
  args: [highstate]
  returns: {result: true, changes: {highstate: disabled}, ...: ...}
  sends: &disabled [{change_schedule: {highstate: {enabled: false, ...: ...}}}]
- call: schedule.enable_job
  args: [highstate]
  given: {minion: {schedule: {highstate: {function: state.apply, enabled: false}}}}
  returns: {result: true, changes: {highstate: enabled}, ...: ...}
  sends: [{change_schedule: {highstate: {function: state.apply, enabled: true}}}]
- {call: schedule.disable, returns: {result: true, changes: {schedule: disabled}, ...: ...}, sends: [{change_schedule: {enabled: false, highstate: ...}}]}
- {call: schedule.enable, returns: {result: true, changes: {schedule: enabled}, ...: ...}, sends: [{change_schedule: {enabled: true, highstate: ...}}]}
- {call: schedule.save, returns: {result: true, comment: Schedule (non-pillar items) saved.}, sends: [{change_schedule: {highstate: ...}}]}
- call: schedule.reload
  given: {minion: {saved_schedule: {ping: *ping}}}
  returns: {result: true, comment: [Reloaded schedule on minion.]}
  sends: [{change_schedule: {ping: *ping}}]
- {call: schedule.run_job, args: [highstate], returns: {result: true, comment: Scheduling Job highstate on minion.}, sends: [{run_scheduled: highstate}]}
- {call: schedule.show_next_fire_time, args: [highstate], returns: {result: true, next_fire_time: "2024-03-01T11:00:00"}}
- state: schedule.present
  args: {name: ping, function: test.ping, minutes: 5}
  changes: {ping: added}
  sends: [{change_schedule: {highstate: ..., ping: *ping}}]
- state: schedule.present
  args: {name: highstate, function: state.apply, hours: 1}
  given:
    minion:
      schedule:
        highstate: {function: state.apply, hours: 1, name: highstate, maxrunning: 1, jid_include: true, skip_explicit: *skipped}
  comment: Job highstate in correct state
  sends: []
- {state: schedule.absent, args: {name: highstate}, changes: {highstate: removed}, sends: [{change_schedule: {}}]}
- {state: schedule.disabled, args: {name: highstate}, predicts: {result: null}, sends: *disabled}
- {state: schedule.enabled, args: {name: highstate}, comment: Enabled job highstate from schedule}
