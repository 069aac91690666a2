given:
  master:
    minion_pub: {jid: "20240301100000000000", minions: [db1]}
    pub_ret: {db1: {ret: true}}
    minion_runner: [db1, web1]
cases:
- call: publish.publish
  args: [db*, test.ping]
  returns: {db1: true}
  runs: [(sleep) ...]
  sends: [{minion_pub: {tgt: db*, fun: test.ping, arg: [], ...: ...}}, {pub_ret: {jid: "20240301100000000000"}}]
- {call: publish.publish, args: [db*, cmd.run, reboot], given: {master: {minion_pub: {}}}, returns: {}}
- {call: publish.full_data, args: [db*, test.ping], returns: {db1: {ret: true}}, runs: [(sleep) ...]}
- {call: publish.runner, args: [manage.up], returns: [db1, web1], sends: [{minion_runner: {fun: manage.up, arg: [], ...: ...}}]}
