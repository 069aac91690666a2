given:
  commands:
    df -P: |
      Filesystem 1024-blocks Used Available Capacity Mounted on
      /dev/vda1 1000 600 400 60% /
      //nas/our files 50 5 45 10% /mnt/our files
cases:
- call: disk.blkid
  given: {commands: {blkid --: "/dev/vda1: LABEL=\"my root\" TYPE=\"ext4\"\n"}}
  returns: {/dev/vda1: {LABEL: my root, TYPE: ext4}}
- {call: disk.blkid, kwargs: {token: TYPE=xfs}, given: {commands: {blkid --match-token=TYPE=xfs --: 2}}, returns: {}}
- {call: disk.blkid, kwargs: {token: xfs}, given: {commands: {blkid ...: {status: 4, stderr: bad token}}}, error: ...bad token}
- call: disk.inodeusage
  given: {commands: {df -iP: "Filesystem Inodes IUsed IFree IUse% Mounted on\n/dev/vda1 100 25 75 25% /\n"}}
  returns: {/: {filesystem: /dev/vda1, inodes: "100", used: "25", free: "75", use: 25%}}
- {call: disk.percent, args: [/], returns: 60%}
- {call: disk.percent, args: [/srv], error: nothing is mounted at /srv}
- call: disk.usage
  returns:
    /: {filesystem: /dev/vda1, 1K-blocks: "1000", used: "600", available: "400", capacity: 60%}
    /mnt/our files: {filesystem: //nas/our files, 1K-blocks: "50", used: "5", available: "45", capacity: 10%}
- {call: disk.usage, args: [-output], error: Invalid flag...}
- {call: disk.get_fstype_from_path, args: [/srv], given: {commands: {df --output=fstype -- /srv: "Type\next4\n"}}, returns: ext4}
- {state: disk.status, args: {name: "/", maximum: "90%"}}
- {state: disk.status, args: {name: "/", minimum: "50%", free: true}, result: false, comment: "Disk available space is below minimum of 50 % at ..."}
- call: disk.iostat
  args: [1, 2]
  given:
    commands:
      iostat -x 1 2: |
        Linux 6.1.0 (web1) 03/01/24 _x86_64_ (2 CPU)

        avg-cpu:  %user   %idle
                   1.00   99.00

        Device     r/s   %util
        vda       4.00    0.10

        avg-cpu:  %user   %idle
                   2.00   98.00

        Device     r/s   %util
        vda       1.00    0.30
  returns: {sys: {"%user": 1.5, "%idle": 98.5}, vda: {r/s: 2.5, "%util": 0.2}}
