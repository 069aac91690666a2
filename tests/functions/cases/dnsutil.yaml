given:
  commands:
    dig +short ...: ""
    dig +short -q example.com -t A: "alias.example.com.\n192.0.2.1\n"
    dig +short -q example.com -t AAAA: "2001:db8::1\n"
    dig +short -q example.com -t MX: "10 mail.example.com.\n"
    dig +short -q example.com -t NS: "ns.example.com.\n"
    dig +short -q ns.example.com. -t A: "192.0.2.53\n"
    dig +short -q example.com -t TXT: '"v=spf1 ip4:192.0.2.0/24 include:mail.example.com -all"'
    dig +short -q mail.example.com -t TXT: '"v=spf1 ip4:198.51.100.1 -all"'
cases:
- {call: dnsutil.A, args: [example.com], returns: [192.0.2.1]}
- {call: dnsutil.AAAA, args: [example.com], returns: ["2001:db8::1"]}
- {call: dnsutil.MX, args: [example.com], returns: [["10", mail.example.com.]]}
- {call: dnsutil.NS, args: [example.com], returns: [192.0.2.53]}
- {call: dnsutil.SPF, args: [example.com], returns: [192.0.2.0/24, 198.51.100.1]}
- {call: dnsutil.A, args: [web1], given: {files: {/usr/bin/dig: null}}, returns: [10.0.0.5]}
- {call: dnsutil.check_ip, args: [192.0.2.1], returns: true}
- {call: dnsutil.parse_hosts, returns: {127.0.0.1: [localhost], 10.0.0.5: [web1.example.com, web1]}}
- call: dnsutil.serial
  args: [example.com]
  kwargs: {update: true}
  given: {grains: {dnsserial_example.com: "2999010101"}}
  returns: "2999010102"
  files: {$MINION/grains: "dnsserial_example.com: '2999010102'\n"}
