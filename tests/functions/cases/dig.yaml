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
    dig +short -q www.example.com -t CNAME: "example.com.\n"
    dig +short -x 192.0.2.1: "example.com.\n"
cases:
- {call: dig.A, args: [example.com], returns: [192.0.2.1]}
- {call: dig.AAAA, args: [example.com], returns: ["2001:db8::1"]}
- {call: dig.CNAME, args: [www.example.com], returns: example.com.}
- {call: dig.MX, args: [example.com], returns: [["10", mail.example.com.]]}
- {call: dig.NS, args: [example.com], returns: [192.0.2.53]}
- {call: dig.PTR, args: [192.0.2.1], returns: [example.com.]}
- {call: dig.SPF, args: [example.com], returns: [192.0.2.0/24, 198.51.100.1]}
- {call: dig.TXT, args: [mail.example.com], returns: ['"v=spf1 ip4:198.51.100.1 -all"']}
- {call: dig.a, args: [example.com], returns: [192.0.2.1]}
- {call: dig.aaaa, args: [example.com], returns: ["2001:db8::1"]}
- {call: dig.cname, args: [www.example.com], returns: example.com.}
- {call: dig.mx, args: [example.com], returns: [["10", mail.example.com.]]}
- {call: dig.ns, args: [example.com], returns: [192.0.2.53]}
- {call: dig.ptr, args: [192.0.2.1], returns: [example.com.]}
- {call: dig.spf, args: [example.com], returns: [192.0.2.0/24, 198.51.100.1]}
- {call: dig.NS, args: [example.com, false], returns: [ns.example.com.]}
- {call: dig.A, args: [example.com, ns1], given: {commands: {dig +short @ns1 ...: 9}}, returns: [], retcode: 9}
- {call: dig.check_ip, args: [192.0.2.0/24], returns: true}
- {call: dig.check_ip, args: [192.0.2], returns: false}
