given:
  files: {/dev/sdb: {device: true}}
  programs: [mkfs.ext4, mkfs.xfs]
  commands:
    blkid --probe --output export /dev/sdb: 2
    blockdev --getra /dev/sdb: "256\n"
    blockdev --setra 1024 /dev/sdb: {then: {commands: {blockdev --getra /dev/sdb: "1024\n"}}}
    mkfs -t xfs ...: {then: {commands: {blkid --probe --output export /dev/sdb: "TYPE=xfs\n"}}}
cases:
- {state: blockdev.formatted, args: {name: /dev/sdb, fs_type: xfs}, changes: {old: "", new: xfs}, runs: [mkfs -t xfs /dev/sdb]}
- {state: blockdev.formatted, args: {name: /dev/sdb}, given: {commands: {blkid ...: "PTTYPE=gpt\n"}}, result: false, comment: ...already holds gpt...}
- {state: blockdev.formatted, args: {name: /dev/sdb}, given: {commands: {blkid ...: {status: 2, stderr: I/O error}}}, result: false, comment: ...I/O error...}
- {state: blockdev.formatted, args: {name: /dev/sdc}, result: false, comment: /dev/sdc does not exist...}
- state: blockdev.formatted
  args: {name: /dev/sdb, fs_type: xfs, force: true}
  given: {commands: {blkid --probe --output export /dev/sdb: "TYPE=ext4\n"}}
  changes: {old: ext4, new: xfs}
  runs: [mkfs -t xfs -f /dev/sdb]
- state: blockdev.tuned
  args: {name: /dev/sdb, read-ahead: 1024}
  changes: {read-ahead: Changed from 256 to 1024}
  runs: [blockdev --setra 1024 /dev/sdb]
- {call: disk.tune, args: [/dev/sdb], kwargs: {read-ahead: 1024}, returns: {getra: "1024"}, runs: [blockdev --setra 1024 /dev/sdb]}
- {call: disk.dump, args: [/dev/sdb, [getra]], returns: {getra: "256"}}
- {call: disk.format, args: [/dev/sdb], kwargs: {inode_size: 256}, returns: true, runs: [mkfs -t ext4 -I 256 /dev/sdb]}
- {call: disk.fstype, args: [/dev/sdb], given: {commands: {blkid ...: "ext4\n"}}, returns: ext4}
- {call: disk.resize2fs, args: [/dev/sdb], returns: true, runs: [resize2fs /dev/sdb]}
- {call: disk.wipe, args: [/dev/sdb], returns: true, runs: [wipefs -a /dev/sdb]}
