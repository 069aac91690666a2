given:
  files:
    /dev/sdb1: ""
    /dev/sdc1: ""
    /swapfile: ""
    /mnt/backup: {directory: true}
    /etc/fstab: "/dev/sdb1 /srv ext4 defaults 0 2\n"
    /proc/swaps: "Filename Type Size Used Priority\n/dev/sda2 partition 1024 0 -2\n"
    /proc/self/mountinfo: |
      20 1 8:1 / / rw - ext4 /dev/sda1 rw
      21 20 8:17 / /srv rw,relatime - ext4 /dev/sdb1 rw
  commands:
    mount ... --target /mnt/backup:
      then: {files: {/proc/self/mountinfo: {append: "22 20 8:33 / /mnt/backup rw,noatime - ext4 /dev/sdc1 rw\n"}}}
    umount -- /srv: {then: {files: {/proc/self/mountinfo: "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"}}}
    swapon /swapfile: {then: {files: {/proc/swaps: {append: "/swapfile file 2048 0 -3\n"}}}}
cases:
- {call: mount.active, returns: {/: ..., /srv: {device: /dev/sdb1, alt_device: /dev/sdb1, fstype: ext4, opts: [rw, relatime]}}}
- {call: mount.is_mounted, args: [/srv], returns: true}
- {call: mount.is_mounted, args: [/mnt/backup], returns: false}
- {call: mount.get_mount_from_path, args: [/srv/www], returns: /srv}
- {call: mount.get_device_from_path, args: [/etc], returns: /dev/sda1}
- {call: mount.fstab, returns: {/srv: {device: /dev/sdb1, fstype: ext4, opts: [defaults], dump: "0", pass: "2"}}}
- call: mount.set_fstab
  args: [/mnt/backup, /dev/sdc1, ext4]
  returns: new
  files: &added {/etc/fstab: "/dev/sdb1 /srv ext4 defaults 0 2\n/dev/sdc1\t\t/mnt/backup\text4\tdefaults\t0 0\n"}
- {call: mount.rm_fstab, args: [/srv, /dev/sdb1], returns: true, files: {/etc/fstab: ""}}
- {call: mount.mount, args: [/mnt/backup, /dev/sdc1], returns: true, runs: [mount -o defaults --source /dev/sdc1 --target /mnt/backup]}
- {call: mount.remount, args: [/srv, /dev/sdb1], kwargs: {opts: ro}, returns: true, runs: ["mount -o ro,remount --source /dev/sdb1 --target /srv"]}
- {call: mount.umount, args: [/srv], returns: true, runs: [umount -- /srv]}
- {call: mount.swaps, returns: {/dev/sda2: {type: partition, size: "1024", used: "0", priority: "-2"}}}
- {call: mount.swapon, args: [/swapfile], returns: {new: true, stats: {size: "2048", ...: ...}}, runs: [swapon /swapfile]}
- {call: mount.swapoff, args: [/dev/sda2], returns: true, runs: [swapoff /dev/sda2]}
- {call: mount.swapoff, args: [/swapfile], returns: null}
- state: mount.mounted
  args: {name: /mnt/backup, device: /dev/sdc1, fstype: ext4, opts: [noatime]}
  changes: {mount: true, persist: new}
  runs: [mount -o noatime -t ext4 --source /dev/sdc1 --target /mnt/backup]
  files: {/etc/fstab: "...\n/dev/sdc1\t\t/mnt/backup\text4\tnoatime\t0 0\n"}
- state: mount.mounted
  args: {name: /srv, device: /dev/sdb1, fstype: ext4, pass_num: 2}
  watched: true
  predicts: {result: null}
  runs: ["mount -o defaults,remount -t ext4 --source /dev/sdb1 --target /srv"]
- state: mount.unmounted
  args: {name: /srv, persist: true}
  changes: {umount: true, persist: purged}
  runs: [umount -- /srv]
  files: {/etc/fstab: ""}
- state: mount.swap
  args: {name: /swapfile}
  changes: {type: file, size: "2048", used: "0", priority: "-3", persist: new}
  runs: [swapon /swapfile]
  files: {/etc/fstab: "...\n/swapfile\t\tnone\tswap\tdefaults\t0 0\n"}
- state: mount.fstab_present
  args: {name: /dev/sdc1, fs_file: /mnt/backup, fs_vfstype: ext4, mount: false}
  changes: {persist: new}
  files: *added
- state: mount.fstab_absent
  args: {name: /dev/sdb1, fs_file: /srv}
  changes: {persist: removed}
  files: {/etc/fstab: ""}
