given:
  minion:
    beacons:
      memusage: &memory [{percent: 90%}]
  pillar:
    beacons:
      ps: &ps [{processes: {nginx: stopped}}]
cases:
- {call: beacons.list, returns: "beacons:\n  memusage:\n  - percent: 90%\n  ps:\n..."}
- {call: beacons.list, kwargs: {return_yaml: false, include_opts: false}, returns: {ps: *ps}}
- {call: beacons.list_available, kwargs: {return_yaml: false}, returns: [btmp, cert_info, ..., wtmp]}
- call: beacons.add
  args: [diskusage, [{/: 90%}]]
  returns: {result: true, comment: "Added beacon: diskusage."}
  sends: [{change_beacons: {memusage: *memory, diskusage: [{/: 90%}]}}]
- {call: beacons.add, args: [diskusage, [{/: 90%}]], kwargs: {test: true}, returns: {result: true, comment: "...would be added."}, sends: []}
- {call: beacons.add, args: [weather, []], returns: {result: false, comment: 'Beacon "weather" is not available.'}, sends: []}
- call: beacons.modify
  args: [memusage, [{percent: 80%}]]
  returns: {result: true, comment: "Modified beacon: memusage.", changes: {diff: "...-percent:90%\n+percent:80%\n"}}
  sends: [{change_beacons: {memusage: [{percent: 80%}]}}]
- {call: beacons.delete, args: [memusage], returns: {result: true, comment: "Deleted beacon: memusage."}, sends: [{change_beacons: {}}]}
- {call: beacons.delete, args: [ps], returns: {result: false, comment: ...configured in pillar.}, sends: []}
- {call: beacons.reset, returns: {result: true, ...: ...}, sends: [{change_beacons: {}}]}
- {call: beacons.save, returns: {result: true, comment: Beacons saved to ...}, sends: [{save_beacons: {memusage: *memory}}]}
- {call: beacons.enable, returns: {result: true, ...: ...}, sends: [{change_beacons: {memusage: *memory, enabled: true}}]}
- {call: beacons.disable, returns: {result: true, ...: ...}, sends: [{change_beacons: {memusage: *memory, enabled: false}}]}
- call: beacons.enable_beacon
  args: [memusage]
  returns: {result: true, comment: Enabled beacon memusage on minion.}
  sends: [{change_beacons: {memusage: [{percent: 90%}, {enabled: true}]}}]
- call: beacons.disable_beacon
  args: [memusage]
  returns: {result: true, comment: Disabled beacon memusage on minion.}
  sends: [{change_beacons: {memusage: [{percent: 90%}, {enabled: false}]}}]
