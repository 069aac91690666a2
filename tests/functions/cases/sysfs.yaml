given:
  files:
    /sys/devices/sda/queue/scheduler: "[none] mq-deadline\n"
    /sys/devices/sda/size: {content: "2048\n", mode: "0444"}
    /sys/block/sda: {link: ../devices/sda}
cases:
- {call: sysfs.read, args: [block/sda], returns: {size: 2048, queue: {scheduler: "[none] mq-deadline"}}}
- {call: sysfs.read, args: [[size, missing], block/sda], returns: {size: 2048}}
- {call: sysfs.attr, args: [block/sda/size], returns: 2048}
- {call: sysfs.target, args: [/sys/block/sda], returns: /sys/devices/sda}
- {call: sysfs.interfaces, args: [block/sda], returns: {r: [size], w: [], rw: [queue/scheduler]}}
- {call: sysfs.write, args: [block/sda/queue/scheduler, bfq], returns: true, files: {/sys/devices/sda/queue/scheduler: "bfq\n"}}
- state: sysfs.present
  args: {name: block/sda/queue/scheduler, value: mq-deadline}
  changes: {block/sda/queue/scheduler: mq-deadline}
  files: {/sys/devices/sda/queue/scheduler: "mq-deadline\n"}
- {state: sysfs.present, args: {name: block/sda/queue/scheduler, value: none}, comment: ...already set.}
- {state: sysfs.present, args: {name: block/sda/size, value: "2048"}, comment: ...already set.}
- {state: sysfs.present, args: {name: block/sdz/size, value: 1}, result: false, comment: ...doesn't exist...}
