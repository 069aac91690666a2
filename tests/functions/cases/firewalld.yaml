given:
  commands:
    firewall-cmd ...: "success\n"
    firewall-cmd --version: "1.3.3\n"
    firewall-cmd --get-default-zone: "public\n"
    firewall-cmd --get-zones --permanent: "dmz public\n"
    firewall-cmd --get-services --permanent: "http ssh\n"
    firewall-cmd --get-icmptypes --permanent: "echo-request\n"
    firewall-cmd ...--list-all...: "public (active)\n  services: ssh\n  ports: 8000-8010/tcp\n  masquerade: no\n"
    firewall-cmd --zone=public --list-services --permanent: "ssh\n"
    firewall-cmd --zone=public --list-ports --permanent: "8000-8010/tcp\n"
    firewall-cmd --zone=public --list-icmp-blocks --permanent: "\n"
    firewall-cmd --zone=public --list-interfaces --permanent: "eth0\n"
    firewall-cmd --zone=public --list-sources --permanent: "192.0.2.0/24\n"
    firewall-cmd --zone=public --list-rich-rules --permanent: "rule protocol value=\"gre\" accept\n"
    firewall-cmd --zone=public --list-forward-ports --permanent: "port=80:proto=tcp:toport=8080:toaddr=\n"
    firewall-cmd --permanent --service=ssh --get-ports: "22/tcp\n"
    firewall-cmd --permanent --service=ssh --get-protocols: "\n"
cases:
- {call: firewalld.version, returns: 1.3.3}
- {call: firewalld.default_zone, returns: public}
- {call: firewalld.get_zones, returns: [dmz, public]}
- {call: firewalld.get_services, returns: [http, ssh]}
- {call: firewalld.get_icmp_types, returns: [echo-request]}
- {call: firewalld.list_all, args: [public], returns: &zones {public (active): {services: [ssh], ports: [8000-8010/tcp], masquerade: ["no"]}}}
- {call: firewalld.list_zones, returns: *zones}
- {call: firewalld.list_services, args: [public], returns: [ssh]}
- {call: firewalld.list_ports, args: [public], returns: [8000-8010/tcp]}
- {call: firewalld.list_icmp_block, args: [public], returns: []}
- {call: firewalld.get_interfaces, args: [public], returns: [eth0]}
- {call: firewalld.get_sources, args: [public], returns: [192.0.2.0/24]}
- {call: firewalld.get_rich_rules, args: [public], returns: [rule protocol value="gre" accept]}
- {call: firewalld.get_masquerade, args: [public], returns: false}
- {call: firewalld.list_port_fwd, args: [public], returns: [{Source port: "80", Protocol: tcp, Destination port: "8080", Destination address: ""}]}
- {call: firewalld.get_service_ports, args: [ssh], returns: [22/tcp]}
- {call: firewalld.get_service_protocols, args: [ssh], returns: []}
- {call: firewalld.reload_rules, returns: success, runs: ["firewall-cmd --reload"]}
- {call: firewalld.make_permanent, returns: success, runs: ["firewall-cmd --runtime-to-permanent"]}
- {call: firewalld.set_default_zone, args: [dmz], returns: success, runs: ["firewall-cmd --set-default-zone=dmz"]}
- {call: firewalld.new_zone, args: [office], returns: success, runs: ["firewall-cmd --new-zone=office --permanent", "firewall-cmd --reload"]}
- {call: firewalld.new_service, args: [app, false], returns: success, runs: ["firewall-cmd --new-service=app --permanent"]}
- {call: firewalld.delete_zone, args: [office], returns: success, runs: ["firewall-cmd --delete-zone=office --permanent", "firewall-cmd --reload"]}
- {call: firewalld.delete_service, args: [app, false], returns: success, runs: ["firewall-cmd --delete-service=app --permanent"]}
- {call: firewalld.add_service, args: [http, public], returns: success, runs: ["firewall-cmd --zone=public --add-service=http --permanent"]}
- {call: firewalld.add_port, args: [public, 443/tcp], returns: success, runs: ["firewall-cmd --zone=public --add-port=443/tcp --permanent"]}
- {call: firewalld.add_masquerade, args: [public], returns: success, runs: ["firewall-cmd --zone=public --add-masquerade --permanent"]}
- {call: firewalld.add_interface, args: [public, eth1], returns: success, runs: ["firewall-cmd --zone=public --add-interface=eth1 --permanent"]}
- {call: firewalld.add_source, args: [public, 10.0.0.0/8], returns: success, runs: ["firewall-cmd --zone=public --add-source=10.0.0.0/8 --permanent"]}
- {call: firewalld.add_rich_rule, args: [public, rule protocol value=gre accept], returns: success, runs: ["firewall-cmd --zone=public '--add-rich-rule=rule protocol value=gre accept' --permanent"]}
- {call: firewalld.add_port_fwd, args: [public, 80, 8080], returns: success, runs: ["firewall-cmd --zone=public --add-forward-port=port=80:proto=tcp:toport=8080:toaddr= --permanent"]}
- {call: firewalld.add_service_port, args: [ssh, 2222/tcp], returns: success, runs: ["firewall-cmd --permanent --service=ssh --add-port=2222/tcp"]}
- {call: firewalld.add_service_protocol, args: [vpn, gre], returns: success, runs: ["firewall-cmd --permanent --service=vpn --add-protocol=gre"]}
- {call: firewalld.block_icmp, args: [public, echo-request], returns: success, runs: ["firewall-cmd --zone=public --add-icmp-block=echo-request --permanent"]}
- {call: firewalld.remove_service, args: [http, public], returns: success, runs: ["firewall-cmd --zone=public --remove-service=http --permanent"]}
- {call: firewalld.remove_port, args: [public, 443/tcp], returns: success, runs: ["firewall-cmd --zone=public --remove-port=443/tcp --permanent"]}
- {call: firewalld.remove_masquerade, args: [public], returns: success, runs: ["firewall-cmd --zone=public --remove-masquerade --permanent"]}
- {call: firewalld.remove_interface, args: [public, eth1], returns: success, runs: ["firewall-cmd --zone=public --remove-interface=eth1 --permanent"]}
- {call: firewalld.remove_source, args: [public, 10.0.0.0/8], returns: success, runs: ["firewall-cmd --zone=public --remove-source=10.0.0.0/8 --permanent"]}
- {call: firewalld.remove_rich_rule, args: [public, rule protocol value=gre accept], returns: success, runs: ["firewall-cmd --zone=public '--remove-rich-rule=rule protocol value=gre accept' --permanent"]}
- {call: firewalld.remove_port_fwd, args: [public, 80, 8080], returns: success, runs: ["firewall-cmd --zone=public --remove-forward-port=port=80:proto=tcp:toport=8080:toaddr= --permanent"]}
- {call: firewalld.remove_service_port, args: [ssh, 2222/tcp], returns: success, runs: ["firewall-cmd --permanent --service=ssh --remove-port=2222/tcp"]}
- {call: firewalld.remove_service_protocol, args: [vpn, gre], returns: success, runs: ["firewall-cmd --permanent --service=vpn --remove-protocol=gre"]}
- {call: firewalld.allow_icmp, args: [public, echo-request], returns: success, runs: ["firewall-cmd --zone=public --remove-icmp-block=echo-request --permanent"]}
- state: firewalld.present
  args: {name: public, services: [http], prune_services: true, ports: [8005/tcp]}
  given: {commands: {firewall-cmd --reload: {then: {commands: {firewall-cmd ...--list-all...: "public\n  services: http\n  ports: 8000-8010/tcp\n"}}}}}
  changes: {services: {old: [ssh], new: [http]}}
  runs:
  - firewall-cmd --permanent --zone=public --remove-service=ssh
  - firewall-cmd --permanent --zone=public --add-service=http
  - firewall-cmd --reload
- {state: firewalld.present, args: {name: public}, given: {commands: {firewall-cmd ...: 252}}, result: false, comment: ...FirewallD is not running...}
- state: firewalld.service
  args: {name: app, ports: [8443/tcp]}
  given:
    commands:
      firewall-cmd --reload:
        then: {commands: {firewall-cmd --get-services --permanent: app, firewall-cmd --permanent --info-service=app: "app\n  ports: 8443/tcp\n"}}
  changes: {ports: {old: [], new: [8443/tcp]}}
  runs: [firewall-cmd --permanent --new-service=app, firewall-cmd --permanent --service=app --add-port=8443/tcp, firewall-cmd --reload]
