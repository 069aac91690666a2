given: {master: {_minion_event: true}}
cases:
- call: event.send
  args: [app/deployed, {version: 2}]
  kwargs: {with_grains: [os]}
  returns: true
  sends: [{_minion_event: {tag: app/deployed, data: {version: 2, grains: {os: Debian}}, ...: ...}}]
- call: event.fire_master
  args: [{version: 2}, app/deployed]
  returns: true
  sends: &sent [{_minion_event: {tag: app/deployed, data: {version: 2}, ...: ...}}]
- {state: event.send, args: &event {name: app/deployed, data: {version: 2}}, changes: &fired {tag: app/deployed, data: {version: 2}}, settles: false, sends: *sent}
- {state: event.fire_master, args: *event, changes: *fired, settles: false, sends: *sent}
- {state: event.wait, args: *event, watched: true, changes: *fired, sends: *sent}
- {state: event.wait, args: *event, sends: []}
- call: event.fire
  args: [{version: 2}, app/deployed]
  returns: true
  sends: [{fire: {tag: app/deployed, data: {version: 2}}}]
- call: state.event
  args: ['app/*']
  kwargs: {count: 2}
  given: {minion: {events: {app/built: {}, other: {}, app/deployed: {version: 2}}}}
  returns: null
- call: state.event
  args: ['app/*']
  kwargs: {count: 2}
  given: {minion: {events: {app/built: {}, other: {}}}}
  error: ...no more events...
