given:
  commands:
    dumpe2fs ...: |
      Filesystem features:      has_journal extent
      Block size:               4096

      Group 0: (Blocks 0-5119) csum 0x1
        Primary superblock at 0
        Free blocks: 9-20, 30-5119
cases:
- {call: extfs.attributes, args: [/dev/sdb], returns: {Filesystem features: [has_journal, extent], Block size: "4096"}}
- call: extfs.blocks
  args: [/dev/sdb]
  returns: {Group 0: {group: "0", range: 0-5119, extra: [Primary superblock at 0], free blocks: [9-20, 30-5119]}}
- {call: extfs.dump, args: [/dev/sdb], returns: {attributes: {Block size: "4096", ...: ...}, blocks: {Group 0: ...}}}
- call: extfs.mkfs
  args: [/dev/sdb, ext4]
  kwargs: {label: our data, journal: true, check: false}
  given: {commands: {mke2fs ...: "Writing inode tables: done\nFilesystem UUID: 1\n"}}
  returns: ["Filesystem UUID: 1"]
  runs: [mke2fs -F -t ext4 -L 'our data' -j /dev/sdb]
- call: extfs.tune
  args: [/dev/sdb]
  kwargs: {max: 20, full_return: true}
  given: {commands: {tune2fs ...: "Setting maximal mount count to 20\n"}}
  returns: {retcode: 0, comment: [Setting maximal mount count to 20], ...: ...}
  runs: [tune2fs -c 20 /dev/sdb]
