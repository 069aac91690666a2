given:
  files:
    /etc/modules: "loop\n"
    /lib/modules/6.1.0-18-amd64/modules.dep: "kernel/loop.ko:\nkernel/br_netfilter.ko.xz:\n"
    /lib/modules/6.1.0-18-amd64/modules.builtin: "kernel/ipv6.ko\n"
  commands:
    lsmod: "Module Size Used by\nloop 32768 0\n"
    modprobe br_netfilter: {then: {commands: {lsmod: "Module Size Used by\nbr_netfilter 1 0\nloop 32768 0\n"}}}
    rmmod loop: {then: {commands: {lsmod: "Module Size Used by\n"}}}
cases:
- {call: kmod.available, returns: [br_netfilter, ipv6, loop]}
- {call: kmod.check_available, args: [br-netfilter], returns: true}
- {call: kmod.is_loaded, args: [loop], returns: true}
- {call: kmod.lsmod, returns: [{module: loop, size: "32768", depcount: "0", deps: []}]}
- {call: kmod.mod_list, returns: [loop]}
- {call: kmod.load, args: [br_netfilter], returns: [br_netfilter], runs: [modprobe br_netfilter]}
- {call: kmod.remove, args: [loop], returns: [loop], runs: [rmmod loop]}
- state: kmod.present
  args: {name: br_netfilter, persist: true}
  changes: {br_netfilter: loaded}
  runs: [modprobe br_netfilter]
  files: {/etc/modules: "loop\nbr_netfilter\n"}
- {state: kmod.present, args: {name: zfs}, result: false, comment: Kernel module zfs is unavailable}
- state: kmod.absent
  args: {name: loop, persist: true}
  changes: {loop: removed}
  runs: [rmmod loop]
  files: {/etc/modules: "#loop\n"}
