cases:
- {call: hosts.list_hosts, returns: {127.0.0.1: {aliases: [localhost]}, 10.0.0.5: {aliases: [web1.example.com, web1]}}}
- {call: hosts.get_ip, args: [web1], returns: 10.0.0.5}
- {call: hosts.get_ip, args: [db1], returns: ""}
- {call: hosts.get_alias, args: [10.0.0.5], returns: [web1.example.com, web1]}
- {call: hosts.has_pair, args: [10.0.0.5, web1], returns: true}
- {call: hosts.has_pair, args: [127.0.0.1, web1], returns: false}
- {call: hosts.add_host, args: [10.0.0.5, www], returns: true, files: {/etc/hosts: "...10.0.0.5 web1.example.com web1 www\n"}}
- {call: hosts.set_host, args: [10.0.0.5, www], returns: true, files: {/etc/hosts: "127.0.0.1 localhost\n10.0.0.5 www\n"}}
- {call: hosts.rm_host, args: [10.0.0.5, web1], returns: true, files: {/etc/hosts: "...10.0.0.5 web1.example.com\n"}}
- {call: hosts.set_comment, args: [10.0.0.5, This machine], returns: true, files: {/etc/hosts: "...web1\t\t# This machine\n"}}
- state: host.present
  args: {name: db1, ip: 10.0.0.7}
  changes: {added: {10.0.0.7: [db1]}}
  files: {/etc/hosts: "...web1\n10.0.0.7\t\tdb1\n"}
- state: host.present
  args: {name: web1, ip: [10.0.0.6], clean: true}
  changes: {added: {10.0.0.6: [web1]}, removed: {10.0.0.5: [web1]}}
  files: {/etc/hosts: "...10.0.0.5 web1.example.com\n10.0.0.6\t\tweb1\n"}
# With no address, `clean` must not take the name from every one.
- {state: host.present, args: {name: web1, ip: null, clean: true}, result: false}
- state: host.absent
  args: {name: web1, ip: 10.0.0.5}
  changes: {host: web1}
  files: {/etc/hosts: "...10.0.0.5 web1.example.com\n"}
- state: host.only
  args: {name: 10.0.0.5, hostnames: [www, web1]}
  changes: {10.0.0.5: {old: web1.example.com web1, new: www web1}}
  files: {/etc/hosts: "127.0.0.1 localhost\n10.0.0.5 www web1\n"}
