given:
  files:
    /dev/md0: {device: true}
    /dev/sdb: {device: true}
    /dev/sdc: {device: true}
    /dev/sdd: {device: true}
    /etc/mdadm/mdadm.conf: "MAILADDR root\nARRAY /dev/md/0 UUID=1:2\n   spares=1\n"
  commands:
    blkid ...: 2
    mdadm -Y -E ...: 1
    mdadm -Y -E /dev/sdb: "MD_LEVEL=raid1\nMD_UUID=1:2\n"
    mdadm --detail --scan: "ARRAY /dev/md0 metadata=1.2 UUID=1:2\n"
    mdadm --detail --scan --verbose: "ARRAY /dev/md0 level=raid1 UUID=1:2\n   devices=/dev/sdb\n"
    mdadm --stop /dev/md0: {then: {commands: {mdadm --detail --scan --verbose: ""}}}
cases:
- {call: raid.list, returns: {/dev/md0: {device: /dev/md0, metadata: "1.2", uuid: "1:2"}}}
- call: raid.detail
  given: {commands: {mdadm --detail /dev/md0: "/dev/md0:\n  Raid Level : raid1\n  0 8 16 0 active sync /dev/sdb\n  - 0 0 1 removed\n"}}
  returns: {raid_level: raid1, members: {"0": {device: /dev/sdb, major: "8", minor: "16", number: "0", raiddevice: "0", state: active sync}}}
- {call: raid.examine, args: [/dev/sdb], returns: {MD_LEVEL: raid1, MD_UUID: "1:2"}}
- {call: raid.add, args: [/dev/md0, /dev/sdc], returns: true, runs: [mdadm --manage /dev/md0 --add /dev/sdc]}
- {call: raid.stop, returns: true, runs: [mdadm --stop --scan]}
- {call: raid.assemble, args: [/dev/md0, [/dev/sdb]], kwargs: {run: true}, returns: "", runs: [mdadm -A /dev/md0 -v --run /dev/sdb]}
- call: raid.create
  args: [/dev/md1, 1, [/dev/sdb, /dev/sdc, /dev/sdd]]
  kwargs: {spare-devices: 1, test_mode: true}
  returns: mdadm -C /dev/md1 -R -v -l 1 --spare-devices 1 -e default -n 2 /dev/sdb /dev/sdc /dev/sdd
- call: raid.save_config
  returns: ""
  runs: [update-initramfs -u]
  files: {/etc/mdadm/mdadm.conf: "MAILADDR root\nARRAY /dev/md0 metadata=1.2 UUID=1:2\n"}
- call: raid.destroy
  args: [/dev/md0]
  returns: true
  runs: [mdadm --stop /dev/md0, mdadm --zero-superblock /dev/sdb]
  files: {/etc/mdadm/mdadm.conf: "MAILADDR root\n"}
- state: raid.present
  args: {name: /dev/md0, level: 1, devices: [/dev/sdb, /dev/sdc]}
  given: {commands: {mdadm --manage ...: {then: {commands: {mdadm -Y -E /dev/sdc: "MD_UUID=1:2\n"}}}}}
  changes: {added: [/dev/sdc]}
  runs: [mdadm --manage /dev/md0 --add /dev/sdc]
- state: raid.present
  args: {name: /dev/md1, level: 1, devices: [/dev/sdc, /dev/sdd]}
  given: {commands: {blkid ... /dev/sdd: "TYPE=ext4\n"}}
  result: false
  comment: /dev/sdd already holds ext4...
- state: raid.absent
  args: {name: /dev/md0}
  changes: {removed: /dev/md0}
  runs: [mdadm --stop /dev/md0, mdadm --zero-superblock /dev/sdb]
  files: {/etc/mdadm/mdadm.conf: "MAILADDR root\n"}
