cases:
- {call: netaddress.list_cidr_ips, args: [10.0.0.4/30], returns: [10.0.0.4, 10.0.0.5, 10.0.0.6, 10.0.0.7]}
- {call: netaddress.list_cidr_ips, args: ["2001:db8::/64"], error: ...has more than 1048576 addresses}
- {call: netaddress.list_cidr_ips_ipv6, args: [10.0.0.4/31], returns: ["::ffff:10.0.0.4", "::ffff:10.0.0.5"]}
- {call: netaddress.cidr_netmask, args: [10.0.0.0/20], returns: 255.255.240.0}
- {call: netaddress.cidr_broadcast, args: [10.0.0.0/20], returns: 10.0.15.255}
