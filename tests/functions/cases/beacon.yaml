given:
  minion:
    beacons:
      memusage: &memory [{percent: 90%}]
cases:
- state: beacon.present
  args: {name: swapusage, percent: 50%, interval: 10}
  comment: Adding swapusage to beacons
  sends: [{change_beacons: {memusage: *memory, swapusage: [{percent: 50%}, {interval: 10}]}}]
- {state: beacon.present, args: {name: memusage, percent: 80%}, changes: {diff: "...+percent:80%\n"}}
- {state: beacon.present, args: {name: memusage, percent: 90%, save: true}, sends: [{save_beacons: {memusage: *memory}}]}
- {state: beacon.present, args: {name: weather}, result: false, comment: ...not available.}
- {state: beacon.absent, args: {name: memusage}, comment: Removed memusage from beacons, sends: [{change_beacons: {}}]}
- {state: beacon.enabled, args: {name: memusage}, sends: [{change_beacons: {memusage: [{percent: 90%}, {enabled: true}]}}]}
- {state: beacon.disabled, args: {name: memusage}, sends: [{change_beacons: {memusage: [{percent: 90%}, {enabled: false}]}}]}
- state: file.managed
  args: {name: /etc/motd, contents: Welcome, beacon: true, beacon_data: {mask: [modify]}}
  given: {files: {/etc/motd: "Welcome\n"}}
  sends:
  - change_beacons:
      memusage: *memory
      beacon_inotify_/etc/motd: [{files: {/etc/motd: {mask: [modify]}}}, {interval: 60}, {coalesce: false}, {beacon_module: inotify}]
