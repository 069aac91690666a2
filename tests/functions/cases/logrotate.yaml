given:
  files:
    /etc/logrotate.conf: "weekly\ncompresscmd /usr/bin/xz\ninclude /etc/logrotate.d\n"
    /etc/logrotate.d/app: "/var/log/a.log /var/log/b.log {\n\trotate 9\n\tpostrotate\n\t\tkill ${PID}\n\tendscript\n}\n"
    /etc/logrotate.d/app.dpkg-old: "/var/log/a.log {\n\trotate 1\n}\n"
cases:
- call: logrotate.show_conf
  returns:
    weekly: true
    compresscmd: /usr/bin/xz
    include: /etc/logrotate.d
    include files: {app: [/var/log/a.log, /var/log/b.log]}
    /var/log/a.log: {rotate: 9, postrotate: ["kill ${PID}"]}
    /var/log/b.log: ...
- {call: logrotate.get, args: [/var/log/a.log, rotate], returns: 9}
- {call: logrotate.set, args: [rotate, 0], returns: true, files: {/etc/logrotate.conf: "rotate 0\nweekly\n..."}}
- state: logrotate.set
  args: {name: keep, key: /var/log/b.log, value: rotate, setting: 2}
  changes: {old: 9, new: 2}
  comment: "Set block '/var/log/b.log' command 'rotate' value: 2"
  files: {/etc/logrotate.d/app: "/var/log/a.log /var/log/b.log {\n\trotate 2\n\tpostrotate\n\t\tkill ${PID}\n\tendscript\n}\n"}
- state: logrotate.set
  args: {name: squeeze, key: compress, value: true}
  changes: {old: false, new: true}
  files: {/etc/logrotate.conf: "compress\nweekly\ncompresscmd /usr/bin/xz\n..."}
- {state: logrotate.set, args: {name: often, key: daily, value: true}, changes: {old: false, new: true}, files: {/etc/logrotate.conf: "weekly\ndaily\n..."}}
- state: logrotate.set
  args: {name: new, key: /var/log/*.txt, value: postrotate, setting: "sync"}
  changes: {old: false, new: [sync]}
  files: {/etc/logrotate.conf: "...\n/var/log/*.txt {\n    postrotate\n        sync\n    endscript\n}\n"}
- {state: logrotate.set, args: {name: whole, key: /var/log/a.log, value: daily}, result: false, comment: ...includes a dict...}
