given:
  files:
    # The kernel writes these addresses in the byte order of a little-endian machine.
    /proc/net/route: |
      Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT
      eth0 00000000 0100000A 0003 0 0 0 00000000 0 0 0
      eth0 0000000A 00000000 0001 0 0 0 00FFFFFF 0 0 0
    /proc/net/arp: |
      IP address HW type Flags HW address Mask Device
      10.0.0.1 0x1 0x2 52:54:00:00:00:01 * eth0
      10.0.0.9 0x1 0x0 00:00:00:00:00:00 * eth0
    /proc/net/tcp: |
      sl local_address rem_address st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode
      0: 00000000:0016 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 111 1
      1: 0500000A:0016 0100000A:C350 01 00000002:00000001 00:00000000 00000000 0 0 222 1
    /proc/700/comm: "sshd\n"
    /proc/700/fd/3: {link: "socket:[111]"}
  commands:
    ip -6 neigh show: "fe80::1 dev eth0 lladdr 52:54:00:00:00:01 router REACHABLE\n"
cases:
- {call: network.active_tcp, returns: {0: {local_addr: 10.0.0.5, local_port: 22, remote_addr: 10.0.0.1, remote_port: 50000}}}
- {call: network.arp, returns: &arp {"52:54:00:00:00:01": 10.0.0.1}}
- {call: network.calc_net, args: [10.0.0.5, 255.255.255.0], returns: 10.0.0.0/24}
- call: network.connect
  args: [web1.example.com, 443]
  given: {commands: {"(connect) tcp 10.0.0.5:443": 0}}
  returns: {result: true, comment: Successfully connected to web1.example.com (10.0.0.5) on tcp port 443}
- call: network.connect
  args: [web1, 53]
  kwargs: {proto: udp}
  given: {commands: {"(connect) udp 10.0.0.5:53": 1}}
  returns: {result: false, comment: Unable to connect...}
- {call: network.connect, args: [nowhere, 80], returns: {result: false, comment: Unable to resolve host nowhere on tcp port 80}}
- {call: network.convert_cidr, args: [10.0.0.0/24], returns: {network: 10.0.0.0, netmask: 255.255.255.0, broadcast: 10.0.0.255}}
- call: network.default_route
  returns: [&default {addr_family: inet, destination: 0.0.0.0, gateway: 10.0.0.1, netmask: 0.0.0.0, flags: UG, interface: eth0}]
- {call: network.dig, args: [example.com], given: {commands: {dig example.com: ";; ANSWER SECTION:\n"}}, returns: ";; ANSWER SECTION:"}
- {call: network.dig, args: [-f/etc/shadow], error: ...not a host name...}
- {call: network.fqdns, returns: {fqdns: [web1.example.com]}}
- {call: network.get_fqdn, returns: web1.example.com}
- {call: network.get_hostname, returns: web1}
- call: network.get_route
  args: [192.0.2.1]
  given: {commands: {ip route get 192.0.2.1: "192.0.2.1 via 10.0.0.1 dev eth0 src 10.0.0.5 uid 0\n"}}
  returns: {destination: 192.0.2.1, gateway: 10.0.0.1, interface: eth0, source: 10.0.0.5}
- {call: network.hw_addr, args: [eth0], returns: "52:54:00:12:34:56"}
- {call: network.hwaddr, args: [eth0], returns: "52:54:00:12:34:56"}
- {call: network.ifacestartswith, args: [10.0.0], returns: [eth0]}
- {call: network.in_subnet, args: [10.0.0.0/16], returns: true}
- {call: network.in_subnet, args: [10.1.0.0/16], returns: false}
- call: network.interface
  args: [eth0]
  returns: &inet [{address: 10.0.0.5, netmask: 255.255.255.0, broadcast: 10.0.0.255, label: eth0}]
- {call: network.interface_ip, args: [eth0], returns: 10.0.0.5}
- {call: network.interface_ip, args: [eth9], returns: Interface "eth9" not in available interfaces...}
- call: network.interfaces
  returns:
    lo: ...
    eth0: {up: true, hwaddr: "52:54:00:12:34:56", inet: *inet, inet6: [{address: "2001:db8::5", prefixlen: "64", scope: global}]}
- {call: network.ip_addrs, returns: [10.0.0.5]}
- {call: network.ip_addrs, kwargs: {include_loopback: true}, returns: [10.0.0.5, 127.0.0.1]}
- {call: network.ip_addrs, kwargs: {type: public}, returns: []}
- {call: network.ip_addrs6, returns: ["2001:db8::5"]}
- {call: network.ip_in_subnet, args: [10.0.0.9, 10.0.0.0/24], returns: true}
- {call: network.ip_neighs, returns: *arp}
- {call: network.ip_neighs6, returns: &neighbours {"52:54:00:00:00:01": "fe80::1"}}
- {call: network.ip_networks, returns: [10.0.0.0/24]}
- call: network.ip_networks
  kwargs: {verbose: true}
  returns: {10.0.0.0/24: {address: 10.0.0.0, netmask: 255.255.255.0, num_addresses: 256, prefixlen: 24}}
- {call: network.ip_networks6, returns: ["2001:db8::/64"]}
- {call: network.ipaddrs, args: [eth*], returns: [10.0.0.5]}
- {call: network.ipaddrs6, kwargs: {cidr: "2001:db8::/32"}, returns: ["2001:db8::5"]}
- {call: network.iphexval, args: [10.0.0.1], returns: 0A000001}
- {call: network.ipneighs, returns: *arp}
- {call: network.ipneighs6, returns: *neighbours}
- {call: network.is_loopback, args: [127.0.0.1], returns: true}
- {call: network.is_private, args: [10.0.0.5], returns: true}
- {call: network.is_private, args: [web1], error: ...does not appear to be...}
- call: network.mod_hostname
  args: [web2]
  machine: systemd
  returns: true
  runs: [hostnamectl set-hostname web2]
  files: {/etc/hostname: "web2\n", /etc/hosts: "127.0.0.1 localhost\n10.0.0.5 web1.example.com web2\n"}
- call: network.netstat
  returns:
  - {proto: tcp, recv-q: "0", send-q: "0", local-address: "0.0.0.0:22", remote-address: "0.0.0.0:*", state: LISTEN, user: "0", inode: "111", program: 700/sshd}
  - {proto: tcp, recv-q: "1", send-q: "2", local-address: "10.0.0.5:22", remote-address: "10.0.0.1:50000", state: ESTABLISHED, user: "0", inode: "222", program: "-"}
- {call: network.ping, args: [db1], kwargs: {return_boolean: true}, given: {commands: {ping -c 4 db1: 0}}, returns: true}
- {call: network.ping, args: [db1, 2], given: {commands: {ping -W2 -c 4 db1: {stdout: "100% loss\n", status: 1}}}, returns: 100% loss, retcode: 1}
- {call: network.reverse_ip, args: [10.0.0.5], returns: 5.0.0.10.in-addr.arpa}
- call: network.routes
  args: [inet]
  returns: [*default, {addr_family: inet, destination: 10.0.0.0, gateway: 0.0.0.0, netmask: 255.255.255.0, flags: U, interface: eth0}]
- {call: network.subnets, returns: [10.0.0.0/24]}
- {call: network.subnets6, returns: ["2001:db8::/64"]}
- call: network.traceroute
  args: [db1]
  given: {commands: {traceroute db1: "traceroute to db1\n 1  gw (10.0.0.1)  0.5 ms  0.25 ms\n 2  * * *\n"}}
  returns: [{count: 1, hostname: gw, ip: 10.0.0.1, ms1: 0.5, ms2: 0.25}, {count: 2, hostname: "*"}]
- call: network.wol
  args: [52-54-00-00-00-01]
  returns: true
  runs: ["(broadcast) 255.255.255.255:9 ffffffffffff525400000001525400000001..."]
