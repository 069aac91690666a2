given:
  files:
    /proc/self: {link: "77"}
    /proc/77/mountinfo: "own\n"
    /proc/1/mountinfo: "first\n"
    /srv/image/dev: {directory: true}
    /srv/image/proc: {directory: true}
    /srv/image/sys: {directory: true}
  tree: {top.sls: "base: {'*': [motd]}", motd.sls: "/etc/motd: file.managed"}
  commands:
    unshare ...: '{"local": {"answer": "from inside"}}'
cases:
- {call: chroot.exist, args: [/srv/image], returns: true}
- call: chroot.create
  args: [/srv/new]
  returns: true
  files: {/srv/new: {directory: true}, /srv/new/dev: {mode: "0755"}, /srv/new/proc: {mode: "0555"}, /srv/new/sys: {mode: "0555"}}
- {call: chroot.in_chroot, returns: true}
- {call: chroot.call, args: [/srv/image, grains.item, os], returns: {answer: from inside}, runs: [unshare .../proc/77/exe call ... -- grains.item os...]}
- {call: chroot.call, args: [/srv, test.ping], error: Chroot environment not found}
- {call: chroot.sls, args: [/srv/image, motd], returns: {answer: from inside}, runs: [unshare ... state.sls ...motd...]}
- {call: chroot.highstate, args: [/srv/image], returns: {answer: from inside}, runs: [unshare ... state.sls ...motd...]}
- {call: chroot.apply, args: [/srv/image, motd], kwargs: {test: true}, returns: {answer: from inside}, runs: [unshare ... test=true...]}
