given:
  files: {/dev/sdb: {device: true}}
  commands:
    sfdisk -T: "Id  Name\n\n83  Linux\n8e  Linux LVM\n"
cases:
- call: partition.list
  args: [/dev/sdb]
  given: {commands: {parted -m -s -- /dev/sdb print: "BYT;\n/dev/sdb:419MB:scsi:512:512:gpt:Disk:;\n1:1049kB:418MB:417MB:xfs:a\\:b:lvm;\n"}}
  returns:
    info: {disk: /dev/sdb, size: 419MB, interface: scsi, logical sector: "512", physical sector: "512", partition table: gpt, model: Disk, disk flags: ""}
    partitions: {"1": {number: "1", start: 1049kB, end: 418MB, size: 417MB, file system: xfs, name: "a:b", flags: lvm}}
- {call: partition.list, args: [/etc/passwd], error: Invalid device passed...}
- {call: partition.exists, args: [/dev/sdb], returns: true}
- {call: partition.get_block_device, given: {commands: {lsblk ...: "sda\nsdb\n"}}, returns: [sda, sdb]}
- {call: partition.probe, args: [/dev/sdb], returns: [], runs: [partprobe -- /dev/sdb]}
- {call: partition.align_check, args: [/dev/sdb, optimal, 1], given: {commands: {parted -m /dev/sdb align-check optimal 1: "1 aligned\n"}}, returns: [1 aligned]}
- {call: partition.get_id, args: [/dev/sdb, 1], given: {commands: {sfdisk --part-type /dev/sdb 1: "83\n"}}, returns: ["83"]}
- {call: partition.set_id, args: [/dev/sdb, 1, 8e], returns: [], runs: [sfdisk --part-type -- /dev/sdb 1 8e]}
- {call: partition.system_types, returns: {"83": Linux, 8e: Linux}}
- {call: partition.mkfs, args: [/dev/sdb, fat32], returns: [], runs: [mkfs.fat -F 32 /dev/sdb]}
- {call: partition.mklabel, args: [/dev/sdb, gpt], returns: [], runs: [parted -m -s -- /dev/sdb mklabel gpt]}
- {call: partition.mkpart, args: [/dev/sdb, primary, ext4, 1MiB, 100%], returns: [], runs: [parted -m -s -- /dev/sdb mkpart primary ext4 1MiB 100%]}
- {call: partition.mkpart, args: [/dev/sdb, primary], kwargs: {start: 0%, end: 1 rm 1}, error: Invalid partition boundary...}
- {call: partition.mkpartfs, args: [/dev/sdb, primary], kwargs: {start: 0%, end: -1s}, returns: [], runs: [parted -m -s -- /dev/sdb mkpart primary 0% -1s]}
- {call: partition.name, args: [/dev/sdb, 1, data], returns: [], runs: [parted -m -s -- /dev/sdb name 1 ...data...]}
- {call: partition.rescue, args: [/dev/sdb, 0, 8056], returns: [], runs: [parted -m -s -- /dev/sdb rescue 0 8056]}
- {call: partition.rm, args: [/dev/sdb, 2], returns: [], runs: [parted -m -s -- /dev/sdb rm 2]}
- call: partition.rm
  args: [/dev/sdb, 9]
  given: {commands: {parted ...: {status: 1, stdout: "Error: Partition doesn't exist.\n"}}}
  returns: ["Error: Partition doesn't exist."]
  retcode: 1
  runs: [parted -m -s -- /dev/sdb rm 9]
- {call: partition.set, args: [/dev/sdb, 1, boot, true], returns: [], runs: [parted -m -s -- /dev/sdb set 1 boot on]}
- {call: partition.toggle, args: [/dev/sdb, 1, lvm], returns: [], runs: [parted -m -s -- /dev/sdb toggle 1 lvm]}
- {call: partition.disk_set, args: [/dev/sdb, pmbr_boot, "off"], returns: [], runs: [parted -m -s -- /dev/sdb disk_set pmbr_boot off]}
- {call: partition.disk_toggle, args: [/dev/sdb, pmbr_boot], returns: [], runs: [parted -m -s -- /dev/sdb disk_toggle pmbr_boot]}
