given:
  commands:
    ipset --version: "ipset v7.17, protocol version: 7\n"
    ipset save: "create offices hash:net family inet\nadd offices 192.0.2.0/24\n"
    ipset list -t: "Name: offices\nType: hash:net\n"
    ipset test offices 192.0.2.7: 0
cases:
- {call: ipset.version, returns: "v7.17,"}
- {call: ipset.list_sets, returns: [{Name: offices, Type: "hash:net"}]}
- {call: ipset.check_set, args: [offices], returns: true}
- {call: ipset.check, args: [offices, 192.0.2.7], returns: true}
- {call: ipset.check, args: [offices, 192.0.2.250-192.0.3.1], returns: false}
- {call: ipset.test, args: [offices, 192.0.2.7], returns: true}
- {call: ipset.new_set, args: [banned, "hash:ip"], kwargs: {timeout: 600}, returns: true, runs: ["ipset create banned hash:ip family inet timeout 600"]}
- {call: ipset.delete_set, args: [offices], returns: true, runs: [ipset destroy offices]}
- {call: ipset.rename_set, args: [offices, sites], returns: true, runs: [ipset rename offices sites]}
- {call: ipset.add, args: [offices, 198.51.100.0/24], returns: Success, runs: [&add ipset add offices -exist 198.51.100.0/24]}
- {call: ipset.delete, args: [offices, 192.0.2.0/24], returns: Success, runs: [&delete ipset del offices -exist 192.0.2.0/24]}
- {call: ipset.flush, args: [offices], returns: true, runs: [ipset flush offices]}
- state: ipset.set_present
  args: {name: banned, set_type: "hash:ip"}
  given: {commands: {ipset create ...: {then: {commands: {ipset save: "create banned hash:ip family inet\n"}}}}}
  changes: {locale: banned}
  runs: ["ipset create banned hash:ip family inet"]
- {state: ipset.set_present, args: {name: offices, set_type: "hash:ip"}, result: false, comment: ...cannot be changed...}
- {state: ipset.set_absent, args: {name: offices}, given: {commands: {ipset destroy ...: &gone {then: {commands: {ipset save: ""}}}}}, changes: {locale: offices}, runs: [ipset destroy offices]}
- state: ipset.present
  args: {name: branch, set_name: offices, entry: [198.51.100.0/24]}
  given: {commands: {ipset add ...: {then: {commands: {ipset save: "create offices hash:net\nadd offices 198.51.100.0/24\n"}}}}}
  changes: {locale: branch}
  runs: [*add]
- {state: ipset.absent, args: {name: closed, set_name: offices, entry: 192.0.2.0/24}, given: {commands: {ipset del ...: *gone}}, changes: {locale: closed}, runs: [*delete]}
- {state: ipset.flush, args: {name: offices}, changes: {locale: offices}, runs: [ipset flush offices], settles: false}
