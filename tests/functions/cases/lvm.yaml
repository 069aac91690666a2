given:
  files: {/dev/sdb: {device: true}, /dev/sdc: {device: true}, /dev/sdd: {device: true}, /dev/disk/by-id/one: {link: /dev/sdb}}
  commands:
    pvs ...: "  /dev/sdb|data\n  /dev/sdc|\n"
    vgs ...: "  data\n"
    lvs ...: "  data|www|159383552|4194304|1\n"
    blkid ...: 2
    lvm version: "  LVM version:     2.03.16(2) (2022-05-18)\n  Driver version:  4.47.0\n"
    pvdisplay -c...: "  /dev/sdb:data:819200:-1:8:8:-1:4096:99:61:38:uuid\n"
    vgdisplay -c...: "  data:r/w:772:-1:0:1:0:-1:0:1:1:405504:4096:99:38:61:uuid\n"
    lvdisplay -c...: "  /dev/data/www:data:3:1:-1:0:311296:38:-1:0:-1:253:0\n"
cases:
- {call: lvm.version, returns: 2.03.16(2) (2022-05-18)}
- {call: lvm.fullversion, returns: {LVM version: 2.03.16(2) (2022-05-18), Driver version: 4.47.0}}
- {call: lvm.pvdisplay, returns: {/dev/sdb: {Volume Group Name: data, Allocated Physical Extents: "38", ...: ...}}}
- call: lvm.pvdisplay
  kwargs: {real: true}
  given: {commands: {pvdisplay -c: "  /dev/disk/by-path/pci-0:1:data:819200:-1:8:8:-1:4096:99:61:38:uuid\n"}}
  returns: {"/dev/disk/by-path/pci-0:1": {Volume Group Name: data, Real Physical Volume Device: "/dev/disk/by-path/pci-0:1", ...: ...}}
- {call: lvm.vgdisplay, args: [data], returns: {data: {Free Physical Extents: "61", UUID: uuid, ...: ...}}}
- {call: lvm.vgdisplay, args: [other], given: {commands: {vgdisplay -c other: 5}}, returns: {}}
- {call: lvm.lvdisplay, returns: {/dev/data/www: {Logical Volume Size: "311296", Minor Device Number: "0", ...: ...}}}
- {call: lvm.pvcreate, args: ["/dev/sdc,/dev/sdd"], kwargs: {metadatacopies: 0}, returns: true, runs: [pvcreate --yes --metadatacopies=0 /dev/sdd]}
- {call: lvm.pvcreate, args: [/dev/sdc], kwargs: {override: false}, error: Device "/dev/sdc" is already an LVM physical volume.}
- {call: lvm.pvremove, args: [/dev/sdc], returns: true, runs: [pvremove --yes /dev/sdc]}
- {call: lvm.pvresize, args: [/dev/sdb], returns: true, runs: [pvresize --yes /dev/sdb]}
- call: lvm.vgcreate
  args: [data, /dev/sdb]
  kwargs: {physicalextentsize: 8M}
  returns: {data: ..., Output from vgcreate: Volume group "data" successfully created}
  runs: [vgcreate -qq --physicalextentsize=8M data /dev/sdb]
- {call: lvm.vgextend, args: [data, /dev/sdc], returns: {Output from vgextend: ...extended}, runs: [vgextend -qq data /dev/sdc]}
- {call: lvm.vgremove, args: [data], returns: Volume group "data" successfully removed, runs: [vgremove --yes data]}
- {call: lvm.vgremove, args: [--all], error: ...must be one word...}
- call: lvm.lvcreate
  args: [www, data]
  kwargs: {size: 10G, stripes: 2}
  returns: {/dev/data/www: ..., Output from lvcreate: Logical volume "www" created.}
  runs: [lvcreate -qq --name=www --size=10G --stripes=2 data]
- {call: lvm.lvcreate, args: [copy, data], kwargs: {extents: 5, snapshot: www}, returns: ..., runs: [lvcreate -qq --name=copy --extents=5 --snapshot data/www]}
- {call: lvm.lvremove, args: [www, data], returns: Logical volume "www" successfully removed, runs: [lvremove --yes data/www]}
- {call: lvm.lvresize, args: [+1G, /dev/data/www], returns: {Output from lvresize: ...resized.}, runs: [lvresize -qq --size=+1G /dev/data/www]}
- call: lvm.lvextend
  kwargs: {lvpath: /dev/data/www, extents: +100%FREE, resizefs: true}
  returns: {Output from lvextend: ...extended.}
  runs: [lvextend -qq --extents=+100%FREE --resizefs /dev/data/www]

- state: lvm.pv_present
  args: {name: /dev/sdd}
  given: {commands: {pvcreate -qq /dev/sdd: {then: {commands: {pvs ...: "  /dev/sdd|\n"}}}}}
  changes: {created: true}
  runs: [pvcreate -qq /dev/sdd]
- {state: lvm.pv_present, args: {name: /dev/disk/by-id/one}, comment: ...already present}
- {state: lvm.pv_present, args: {name: /dev/sdd}, given: {commands: {blkid ...: "TYPE=xfs\n"}}, result: false, comment: ...already holds xfs...}
- state: lvm.pv_absent
  args: {name: /dev/sdc}
  given: {commands: {pvremove --yes /dev/sdc: {then: {commands: {pvs ...: ""}}}}}
  changes: {removed: true}
  runs: [pvremove --yes /dev/sdc]
- state: lvm.vg_present
  args: {name: data, devices: [/dev/sdb, /dev/sdc]}
  given: {commands: {vgextend -qq data /dev/sdc: {then: {commands: {pvs ...: "  /dev/sdb|data\n  /dev/sdc|data\n"}}}}}
  changes: {/dev/sdc: added to data}
  runs: [vgextend -qq data /dev/sdc]
- {state: lvm.vg_present, args: {name: other, devices: /dev/sdb}, result: false, comment: /dev/sdb is part of data...}
- state: lvm.vg_absent
  args: {name: data}
  given: {commands: {vgremove --yes data: {then: {commands: {vgs ...: ""}}}}}
  changes: {removed: Volume group "data" successfully removed}
  runs: [vgremove --yes data]
- state: lvm.lv_present
  args: {name: www, vgname: data, size: 1G, resizefs: true}
  given: {commands: {lvresize ...: {then: {commands: {lvs ...: "  data|www|1073741824|4194304|1\n"}}}}}
  changes: {resized: {Output from lvresize: ...}}
  runs: [lvresize -qq --size=1G --resizefs /dev/data/www]
- {state: lvm.lv_present, args: {name: www, vgname: data, size: 150MiB}, comment: Logical Volume www already present}
- {state: lvm.lv_present, args: {name: www, vgname: data, extents: 100%FREE}, comment: ...won't be resized.}
- {state: lvm.lv_present, args: {name: www, vgname: data, extents: 37}, result: false, comment: To reduce a Logical Volume...}
- {state: lvm.lv_present, args: {name: www, vgname: other, size: 1G}, result: false, comment: Volume group "other" not found...}
- state: lvm.lv_absent
  args: {name: www, vgname: data}
  given: {commands: {lvremove --yes data/www: {then: {commands: {lvs ...: ""}}}}}
  changes: {removed: Logical volume "www" successfully removed}
  runs: [lvremove --yes data/www]
