machine: systemd
given:
  files: {/proc/sys/vm/swappiness: "60\n"}
  commands:
    sysctl -a: "vm.swappiness = 60\n"
    sysctl -w vm.swappiness=10: {then: {files: {/proc/sys/vm/swappiness: "10\n"}}}
cases:
- {call: sysctl.default_config, returns: /etc/sysctl.d/99-salt.conf}
- {call: sysctl.show, returns: {vm.swappiness: "60"}}
- {call: sysctl.get, args: [vm.swappiness], returns: "60"}
- {call: sysctl.assign, args: [vm.swappiness, 10], returns: {vm.swappiness: "10"}, runs: [sysctl -w vm.swappiness=10]}
- call: sysctl.persist
  args: [vm.swappiness, 10]
  returns: Updated
  runs: [sysctl -w vm.swappiness=10]
  files: {/etc/sysctl.d/99-salt.conf: "...\nvm.swappiness = 10\n"}
- state: sysctl.present
  args: {name: vm.swappiness, value: 10}
  changes: {vm.swappiness: 10}
  runs: [sysctl -w vm.swappiness=10]
  files: {/etc/sysctl.d/99-salt.conf: "...\nvm.swappiness = 10\n"}
# A value that the kernel refuses is not kept for the next boot.
- state: sysctl.present
  args: {name: vm.swappiness, value: 999}
  given: {commands: {sysctl -w ...: {stderr: Invalid argument}}}
  predicts: {result: null}
  result: false
  runs: [sysctl -w vm.swappiness=999]
