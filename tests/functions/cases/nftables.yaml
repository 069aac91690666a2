given:
  files: {/etc/nftables: "#! nft -f\n\ntable ip filter {\n}\n"}
  commands:
    nft --version: "nftables v1.0.6 (Lester Gooch #5)\n"
    nft --stateless --handle list ruleset: |
      table ip filter { # handle 1
      	chain input { # handle 1
      		type filter hook input priority filter; policy accept;
      		tcp dport { 22, 80 } accept # handle 4
      	}
      }
    nft --numeric list ruleset ...: ""
    nft --numeric list ruleset ip: "table ip filter {\n}\n"
    nft --json --numeric list ...: '{"nftables": [{"metainfo": {}}, {"table": {"family": "ip", "name": "filter"}}]}'
    unshare --net nft ...: 1
cases:
- {call: nftables.version, returns: v1.0.6}
- {call: nftables.build_rule, kwargs: {proto: tcp, dport: 22, jump: accept}, returns: {comment: Successfully built rule, rule: "tcp dport { 22 } accept", result: true}}
- {call: nftables.check, args: [filter, input, "tcp dport {80,22} accept"], returns: {result: true, comment: ...exists}}
- {call: nftables.check, args: [filter, input, accept], returns: {result: false, comment: ...does not exist}}
- {call: nftables.check_chain, args: [filter, input], returns: {result: true, comment: Chain input in table filter in family ipv4 exists}}
- {call: nftables.check_table, args: [filt], returns: {result: false, comment: Table filt in family ipv4 does not exist}}
- {call: nftables.get_rule_handle, args: [filter, input, "tcp dport { 22, 80 } accept"], returns: {result: true, handle: "4"}}
- {call: nftables.get_policy, args: [filter, input], returns: accept}
- {call: nftables.get_rules, returns: ["table ip filter {\n}"]}
- {call: nftables.get_rules_json, returns: [{metainfo: {}}, {table: ...}]}
- {call: nftables.get_saved_rules, returns: ["table ip filter {\n", "}\n"]}
- {call: nftables.list_tables, returns: [{family: ip, name: filter}]}
- {call: nftables.save, args: [/srv/rules.nft], returns: &saved "#! nft -f\n\ntable ip filter {\n}\n", files: {/srv/rules.nft: *saved}}
- {call: nftables.new_table, args: [nat], returns: &done {result: true, comment: ...}, runs: [nft -- add table ip nat]}
- {call: nftables.new_table, args: ["nat; flush ruleset"], error: ...is not a name that nftables allows}
- {call: nftables.delete_table, args: [filter], returns: *done, runs: [nft -- delete table ip filter]}
- {call: nftables.new_chain, args: [filter, web], returns: *done, runs: [nft -- add chain ip filter web]}
- {call: nftables.delete_chain, args: [filter, input], returns: *done, runs: [&unchain "nft -- flush chain ip filter input '; delete chain ip filter input'"]}
- {call: nftables.append, args: [filter, input, tcp dport 443 accept], returns: *done, runs: ["nft -- add rule ip filter input 'tcp dport 443 accept'"]}
- {call: nftables.append, args: [filter, input, "accept; flush ruleset"], error: ...one line...}
- {call: nftables.insert, args: [filter, input, 4, iif lo accept], returns: *done, runs: ["nft -- insert rule ip filter input 'position 4 iif lo accept'"]}
- {call: nftables.delete, args: [filter, input, 4], returns: *done, runs: [&unrule "nft -- delete rule ip filter input 'handle 4'"]}
- {call: nftables.flush, args: [filter], returns: *done, runs: [nft -- flush table ip filter]}
- {call: nftables.set_policy, args: [filter, input, drop], returns: true, runs: [&policy "nft -- add chain ip filter input '{ type filter hook input priority filter; policy drop; }'"]}
- state: nftables.table_present
  args: {name: nat}
  given: {commands: {nft -- ...: {then: {commands: {nft --stateless ...: "table ip nat {\n}\n"}}}}}
  changes: {locale: nat}
  runs: [nft -- add table ip nat]
- {state: nftables.table_absent, args: {name: filter}, given: &emptied {commands: {nft -- ...: {then: {commands: {nft --stateless ...: ""}}}}}, changes: {locale: filter}, runs: [nft -- delete table ip filter]}
- state: nftables.chain_present
  args: {name: output, table_type: filter, hook: output, priority: 0}
  given: {commands: {nft -- ...: {then: {commands: {nft --stateless ...: "table ip filter {\n\tchain output {\n\t}\n}\n"}}}}}
  changes: {locale: output}
  runs: ["nft -- add chain ip filter output '{ type filter hook output priority 0; }'"]
- {state: nftables.chain_absent, args: {name: input}, given: *emptied, changes: {locale: input}, runs: [*unchain]}
- state: nftables.append
  args: {name: https, chain: input, proto: tcp, dport: 443, jump: accept}
  given: &added {commands: {nft -- ...: {then: {commands: {nft --stateless ...: "table ip filter {\n\tchain input {\n\t\ttcp dport 443 accept # handle 5\n\t}\n}\n"}}}}}
  changes: {locale: https}
  runs: ["nft -- add rule ip filter input 'tcp dport { 443 } accept'"]
- state: nftables.insert
  args: {name: https, chain: input, proto: tcp, dport: 443, jump: accept}
  given: *added
  changes: {locale: https}
  runs: ["nft -- insert rule ip filter input 'tcp dport { 443 } accept'"]
- {state: nftables.delete, args: {name: web, chain: input, proto: tcp, dports: "80,22", jump: accept}, given: *emptied, changes: {locale: web}, runs: [*unrule]}
- {state: nftables.flush, args: {name: reset, chain: input}, changes: {locale: reset}, runs: [nft -- flush chain ip filter input], settles: false}
- state: nftables.set_policy
  args: {name: closed, chain: input, policy: drop}
  given: {commands: {nft -- ...: {then: {commands: {nft --stateless ...: "table ip filter {\n\tchain input {\n\t\ttype filter hook input priority 0; policy drop;\n\t}\n}\n"}}}}}
  changes: {locale: closed}
  runs: [*policy]
