given:
  files: {/proc/mounts: "/dev/sdb /srv xfs rw,noatime 0 0\n"}
  commands:
    blkid ...: "DEVNAME=/dev/sda\nTYPE=ext4\n\nDEVNAME=/dev/sdb\nUUID=1\nTYPE=xfs\n"
    xfs_info /srv: |
      data     =                bsize=4096   blocks=81920, imaxpct=25
               =                sunit=0      swidth=0 blks
      naming   =version 2       bsize=4096
cases:
- call: xfs.info
  args: [/srv]
  returns:
    data: {section: data, bsize: "4096", blocks: "81920", imaxpct: "25", sunit: "0", swidth: 0 blks}
    naming: {section: version 2, bsize: "4096"}
- {call: xfs.devices, returns: {/dev/sdb: {uuid: "1", label: null, mount_point: /srv, options: [rw, noatime]}}}
- {call: xfs.mkfs, args: [/dev/sdc], kwargs: {label: data, ino: size=512}, returns: {}, runs: [mkfs.xfs -L data -i size=512 -f /dev/sdc]}
- {call: xfs.modify, args: [/dev/sdb], kwargs: {label: data, uuid: true}, returns: {/dev/sdb: ...}, runs: [xfs_admin -L data -U generate /dev/sdb]}
- {call: xfs.modify, args: [/dev/sdb], kwargs: {label: $(id)}, error: xfs_admin cannot be given...}
- {call: xfs.defragment, args: [/dev/sdb], returns: {log: ""}, runs: [xfs_fsr /dev/sdb]}
- {call: xfs.defragment, args: [/dev/sdc], error: Device "/dev/sdc" is not mounted}
- call: xfs.estimate
  args: [/srv]
  given: {commands: {xfs_estimate -v -- /srv: "directory bsize blocks megabytes logsize\n/srv 4096 1002 3.9MB 4096000\n"}}
  returns: {/srv: {block _size: "4096", blocks: "1002", megabytes: 3.9MB, logsize: "4096000"}}
- call: xfs.dump
  args: [/dev/sdb, /tmp/dump]
  kwargs: {label: weekly}
  given: {commands: {xfsdump ...: "xfsdump: session id: 42\nxfsdump: Dump Status: SUCCESS\n"}}
  returns: {Session ID: "42", Status: SUCCESS}
  runs: [xfsdump -F -E -L weekly -l 0 -f /tmp/dump /dev/sdb]
- call: xfs.inventory
  given: {commands: {xfsrestore -I: "file system 0:\n\tfs id:\t\t7\n\tsession 0:\n\t\tlevel:\t0\nxfsrestore: Restore Status: SUCCESS\n"}}
  returns: {file system 0: {fs id: "7", session 0: {level: "0"}}, restore_status: "xfsrestore: Restore Status: SUCCESS"}
- call: xfs.prune_dump
  args: ["42"]
  given: {commands: {xfsinvutil ...: "---\nPruning this matching entry:\nUUID\t\t:\t42\nMOUNT POINT\t:\tweb1:/srv\n---\n"}}
  returns: {uuid: "42", mount_point: "web1:/srv"}
  runs: [xfsinvutil -s 42 -F]
