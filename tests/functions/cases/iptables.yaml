given:
  commands:
    iptables --version: "iptables v1.8.9 (nf_tables)\n"
    iptables-save: "*filter\n:INPUT ACCEPT [0:0]\nCOMMIT\n"
    iptables --wait -t filter -S ...: 1
    iptables --wait -t filter -S INPUT: "-P INPUT ACCEPT\n-A INPUT -i lo -j ACCEPT\n"
    iptables --wait -t filter -S OLD: "-N OLD\n"
    iptables --wait -t filter -C ...: 1
    iptables --wait -t filter -C INPUT -i lo ...: 0
    iptables --wait -t filter -A ...: &added {then: {commands: {iptables --wait -t filter -C ...: 0}}}
    iptables --wait -t filter -I ...: *added
    iptables --wait -t filter -D ...: {then: {commands: {iptables --wait -t filter -C ...: 1}}}
    iptables --wait -t filter -N WEB: {then: {commands: {iptables --wait -t filter -S WEB: "-N WEB\n"}}}
    iptables --wait -t filter -X OLD: {then: {commands: {iptables --wait -t filter -S OLD: 1}}}
    iptables --wait -t filter -P INPUT DROP: {then: {commands: {iptables --wait -t filter -S INPUT: "-P INPUT DROP\n"}}}
cases:
- {call: iptables.version, returns: v1.8.9}
- {call: iptables.build_rule, kwargs: {protocol: tcp, dport: 22, jump: ACCEPT}, returns: -p tcp --dport 22 --jump ACCEPT}
- {call: iptables.check, args: [filter, INPUT, -i lo -j ACCEPT], returns: true}
- {call: iptables.check_chain, args: [filter, WEB], returns: false}
- {call: iptables.get_policy, args: [filter, INPUT], returns: ACCEPT}
- {call: iptables.set_policy, args: [filter, INPUT, DROP], returns: "", runs: [iptables --wait -t filter -P INPUT DROP]}
- {call: iptables.new_chain, args: [filter, WEB], returns: true, runs: [iptables --wait -t filter -N WEB]}
- {call: iptables.delete_chain, args: [filter, OLD], returns: true, runs: [iptables --wait -t filter -X OLD]}
- {call: iptables.flush, args: [filter, INPUT], returns: "", runs: [iptables --wait -t filter -F INPUT]}
- {call: iptables.append, args: [filter, INPUT, -p icmp -j ACCEPT], returns: true, runs: [iptables --wait -t filter -A INPUT -p icmp -j ACCEPT]}
- {call: iptables.append, args: [filter, INPUT, -i lo -j ACCEPT], returns: false}
- {call: iptables.insert, args: [filter, INPUT, 1, -p icmp -j ACCEPT], returns: "", runs: [iptables --wait -t filter -I INPUT 1 -p icmp -j ACCEPT]}
- {call: iptables.delete, args: [filter, INPUT], kwargs: {position: 1}, returns: "", runs: [iptables --wait -t filter -D INPUT 1]}
- {call: iptables.save, returns: Wrote 1 lines to "/etc/iptables/rules.v4", files: {/etc/iptables/rules.v4: "*filter\n...COMMIT\n"}}
- state: iptables.append
  args: {name: ssh, chain: INPUT, protocol: tcp, dport: 22, jump: ACCEPT, save: true}
  changes: {locale: ssh}
  runs: [iptables --wait -t filter -A INPUT -p tcp --dport 22 --jump ACCEPT]
  files: {/etc/iptables/rules.v4: "*filter\n...COMMIT\n"}
- state: iptables.insert
  args: {name: block, chain: INPUT, position: 1, source: 192.0.2.0/24, jump: DROP}
  changes: {locale: block}
  runs: [iptables --wait -t filter -I INPUT 1 --source 192.0.2.0/24 --jump DROP]
- state: iptables.delete
  args: {name: loopback, chain: INPUT, if: lo, jump: ACCEPT}
  changes: {locale: loopback}
  runs: [iptables --wait -t filter -D INPUT -i lo --jump ACCEPT]
- {state: iptables.chain_present, args: {name: WEB}, changes: {locale: WEB}, runs: [iptables --wait -t filter -N WEB]}
- state: iptables.chain_absent
  args: {name: OLD}
  changes: {locale: OLD}
  runs: [iptables --wait -t filter -F OLD, iptables --wait -t filter -X OLD]
- state: iptables.set_policy
  args: {name: drop, chain: INPUT, policy: DROP}
  changes: {locale: drop}
  runs: [iptables --wait -t filter -P INPUT DROP]
- state: iptables.flush
  args: {name: flush, chain: INPUT}
  changes: {locale: flush}
  settles: false
  runs: [iptables --wait -t filter -F INPUT]
