given:
  minion:
    schedule:
      highstate: {function: state.apply, hours: 1, name: highstate, maxrunning: 1, jid_include: true, enabled: true}
    next_run: {highstate: "2024-03-01T11:00:00"}
cases:
- {call: schedule.list, returns: "schedule:\n  highstate:\n...function: state.apply\n...saved: false\n"}
- {call: schedule.list, kwargs: {return_yaml: false}, returns: {highstate: {function: state.apply, hours: 1, ...: ...}}}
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
- {state: schedule.absent, args: {name: highstate}, changes: {highstate: removed}, sends: [{change_schedule: {}}]}
- {state: schedule.disabled, args: {name: highstate}, predicts: {result: null}, sends: *disabled}
- {state: schedule.enabled, args: {name: highstate}, comment: Enabled job highstate from schedule}
