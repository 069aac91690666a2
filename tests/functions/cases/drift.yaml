# The parity cases edit real files between real runs.
cases:
- call: drift.check
  given: {tree: {top.sls: "base: {'*': [motd]}", motd.sls: "/etc/motd: {file.managed: [contents: Welcome]}"}}
  returns:
    differences: [{id: /etc/motd, cause: unknown, note: no run is on record here, is_repaired: false, ...: ...}]
    reactions: []
    failures: []
- {call: drift.guard, given: {opts: {drift: repair}}, returns: {differences: [], reactions: [], failures: []}}
- {call: drift.guard, given: {opts: {drift: mend}}, error: "...must be `report`, `repair` or `off`..."}
