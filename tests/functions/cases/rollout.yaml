# A fake machine keeps no journal. The parity cases roll real changes out.
cases:
- call: rollout.preview
  args: ["20240301100000000000", {mods: motd}]
  given: {tree: {motd.sls: "/etc/motd: {file.managed: [contents: Welcome]}"}}
  returns: {findings: [{id: /etc/motd, kind: change, is_reversible: true, ...: ...}], is_held: false}
- {call: rollout.preview, args: [../../etc, {}], error: "`../../etc` is not the id of a plan"}
- call: rollout.hold
  args: ["20240301110000000000", []]
  returns: {rollout: "20240301110000000000", standing: waiting, ...: ...}
- call: rollout.apply
  args: ["20240301110000000000", "20240301100000000000"]
  error: &released this minion has been released from the rollout
- {call: rollout.confirm, args: ["20240301110000000000"], error: *released}
- {call: rollout.check, args: ["20240301110000000000"], error: *released}
- {call: rollout.revert, args: ["20240301110000000000"], returns: {standing: untouched, left: [], ...: ...}}
- {call: rollout.release, args: [[]], returns: null}
- {call: rollout.status, returns: null}
