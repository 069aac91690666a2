given:
  opts:
    variables: {driver: env}
    secrets: {driver: yaml, files: [/etc/common.yaml, /etc/missing.yaml, /etc/local.yaml]}
  files:
    /etc/common.yaml: "database: {host: db1, password: common}\n"
    /etc/local.yaml: "database: {password: local}\n"
cases:
- {call: sdb.get, args: ["sdb://secrets/database:password"], returns: local}
- {call: sdb.get, args: ["sdb://variables/HOME"], returns: /root}
- {call: sdb.get, args: ["sdb://unknown/key"], returns: "sdb://unknown/key"}
- {call: sdb.get, args: ["sdb://unknown/key"], kwargs: {strict: true}, error: ...no SDB profile "unknown"...}
- {call: sdb.set, args: ["sdb://variables/REGION", north], returns: north}
- {call: sdb.set, args: ["sdb://secrets/key", value], error: the sdb driver `yaml` cannot set a value}
- {call: sdb.delete, args: [plain text], returns: false}
- {call: sdb.get_or_set_hash, args: ["sdb://variables/TOKEN"], kwargs: {length: 4, chars: a}, returns: aaaa}
- {call: sdb.get_or_set_hash, args: ["sdb://unknown/key"], error: ...no SDB profile "unknown"...}
