given:
  files:
    /etc/hostname: "web1\n"
    /etc/resolv.conf: "nameserver 10.0.0.2\n"
    /etc/default: {directory: true}
    /etc/modprobe.d: {directory: true}
    /etc/network/if-up.d/route-eth0: "#!/bin/sh\n"
    /etc/network/if-down.d: {directory: true}
    /etc/network/interfaces: "# Ours.\nsource /etc/network/interfaces.d/*\nauto lo eth0\niface lo inet loopback\n"
    /etc/network/interfaces.d/eth0: "iface eth0 inet static\n\tgateway 10.0.0.1\n\taddress 10.0.0.5/24\n"
cases:
- {call: ip.get_interface, args: [eth0], returns: ["auto eth0\n", "iface eth0 inet static\n", "    address 10.0.0.5/24\n", "    gateway 10.0.0.1\n", "\n"]}
- {call: ip.build_interface, args: [eth1, eth, true], kwargs: {proto: dhcp, test: true}, returns: ["auto eth1\n", "iface eth1 inet dhcp\n", "\n"]}
- call: ip.build_interface
  args: [br0, bridge, false]
  kwargs: {ports: [eth1, eth2], fd: 0, stp: false, ipaddr: 10.1.0.5, netmask: 24, search: example.com, test: true}
  returns:
  - "iface br0 inet static\n"
  - "    address 10.1.0.5\n"
  - "    netmask 24\n"
  - "    dns-search example.com\n"
  - "    bridge_fd 0\n"
  - "    bridge_ports eth1 eth2\n"
  - "    bridge_stp off\n"
  - "\n"
- {call: ip.get_bond, args: [bond0], returns: []}
- call: ip.build_bond
  args: [bond0]
  kwargs: {mode: active-backup, primary: eth1}
  returns: ["alias bond0 bonding\n", "options bond0 mode=1 miimon=100 downdelay=200 updelay=0 primary=eth1 use_carrier=on "]
  files: {/etc/modprobe.d/bond0.conf: alias bond0 bonding...}
- {call: ip.get_routes, args: [eth0], returns: ["#!/bin/sh\n"]}
- call: ip.build_routes
  args: [eth0]
  kwargs: {routes: [{ipaddr: 10.2.0.0, netmask: 16, gateway: 10.0.0.1}], test: true}
  returns: [..., "ip route add 10.2.0.0/16 via 10.0.0.1 dev eth0\n", ...]
- {call: ip.build_routes, args: [eth0], kwargs: {routes: [{ipaddr: 10.2.0.0/16, gateway: "1; reboot"}]}, error: ...gateway...}
- {call: ip.get_network_settings, returns: ["HOSTNAME=web1\n"]}
- {call: ip.build_network_settings, kwargs: {hostname: web2.example.com, test: true}, returns: ["HOSTNAME=web2\n", "DOMAIN=example.com\n"]}
- {call: ip.apply_network_settings, kwargs: {require_reboot: true}, returns: true}
- {call: ip.up, args: [eth0, eth], returns: "", runs: [ifup eth0]}
- {call: ip.down, args: [eth0, eth], returns: "", runs: [ifdown eth0]}
- {call: ip.down, args: [eth1, slave], returns: null}

- state: network.managed
  args: {name: eth0, proto: static, ipaddr: 10.0.0.6/24, gateway: 10.0.0.1}
  given: {programs: [ifup, ifdown]}
  changes: {interface: "...-    address 10.0.0.5/24\n\n+    address 10.0.0.6/24\n...", status: Interface eth0 restart to validate}
  runs: [ifdown eth0, ifup eth0]
  files:
    /etc/network/interfaces: "# Ours.\nsource /etc/network/interfaces.d/*\nauto lo\niface lo inet loopback\n"
    /etc/network/interfaces.d/eth0: "auto eth0\niface eth0 inet static\n    address 10.0.0.6/24\n    gateway 10.0.0.1\n"
- {state: network.managed, args: {name: eth0, proto: static, ipaddr: 10.0.0.5/24, gateway: 10.0.0.1}, comment: Interface eth0 is up to date.}
- {state: network.managed, args: {name: eth0, ipaddr: 10.0.0.300}, result: false, comment: ...is not an IP address...}
- state: network.managed
  args: {name: wlan0, proto: dhcp, wpa-psk: secret, filename: wlan0, mtus: 9000}
  given: {commands: {ifup wlan0: {status: 1, stderr: no such device}}}
  result: false
  comment: ...no such device
  warnings: [...mtus...]
  changes: {interface: Added network interface.}
  predicts: {result: null}
  runs: [ifdown wlan0, ifup wlan0]
  files: {/etc/network/interfaces.d/wlan0: {content: "auto wlan0\niface wlan0 inet dhcp\n    wpa-psk secret\n", mode: "0600"}}
- state: network.routes
  args: {name: eth0.7, require_reboot: true, routes: [{name: office, ipaddr: 10.2.0.0, netmask: 255.255.0.0, gateway: 10.0.0.1}]}
  changes: {network_routes: Added interface eth0.7 routes.}
  files:
    /etc/network/if-up.d/route-eth0_7: {content: "...# office\nip route add 10.2.0.0/255.255.0.0 via 10.0.0.1 dev eth0.7\n", mode: "0755"}
    /etc/network/if-down.d/route-eth0_7: ...ip route del ...
- state: network.system
  args: {name: system, enabled: true, hostname: web2.example.com, search: [example.com, example.org], require_reboot: true}
  changes: {network_settings: ...+HOSTNAME=web2...}
  files:
    /etc/hostname: "web2\n"
    /etc/default/networking: "CONFIGURE_INTERFACES=yes\n"
    /etc/resolv.conf: "domain example.com\nnameserver 10.0.0.2\nsearch example.com example.org\n"
