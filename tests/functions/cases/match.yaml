given: {pillar: {env: production}}
cases:
- {call: match.compound, args: ["web* and G@os:Debian"], returns: true}
- {call: match.compound, args: ["web* and not I@env:production"], returns: false}
- call: match.data
  args: ["role:web*"]
  given: {files: {$MINION/var/cache/salt/minion/datastore: !!binary gaRyb2xlo3dlYg==}}
  returns: true
- {call: match.filter_by, args: [{db*: 5432, web*: 80, default: 22}], returns: 80}
- {call: match.filter_by, args: [{db*: 5432, default: 22}], returns: 22}
- {call: match.glob, args: [web*], returns: true}
- {call: match.glob, args: [web*], kwargs: {minion_id: db1}, returns: false}
- {call: match.grain, args: ["os:Deb*"], returns: true}
- {call: match.grain_pcre, args: ["os:(Debian|Ubuntu)"], returns: true}
- {call: match.ifelse, args: [db*, 5432, web*, 80, 22], returns: 80}
- {call: match.ifelse, args: [db*, 5432], error: ...odd number...}
- {call: match.ipcidr, args: [10.0.0.0/24], returns: true}
- {call: match.ipcidr, args: [10.0.1.0/24], returns: false}
- {call: match.list, args: ["web1,web2"], returns: true}
- {call: match.pcre, args: ['web\d+'], returns: true}
- {call: match.pillar, args: ["env:prod*"], returns: true}
- {call: match.pillar_pcre, args: ["env:^stag"], returns: false}
- {call: match.search_by, args: [{front: [web*], back: [db*]}], returns: [front]}
- {call: match.search_by, args: [{back: [db*]}], returns: null}
