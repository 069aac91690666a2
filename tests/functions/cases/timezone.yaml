given:
  files:
    /usr/share/zoneinfo/Europe/Berlin: TZif Berlin
    /usr/share/zoneinfo/Asia/Shanghai: TZif Shanghai
    /etc/localtime: {link: /usr/share/zoneinfo/Asia/Shanghai}
  commands: {date +%Z: "CST\n", date +%z: "+0800\n"}
cases:
- {call: timezone.get_zone, returns: Asia/Shanghai}
- {call: timezone.get_zonecode, returns: CST}
- {call: timezone.get_offset, returns: "+0800"}
- {call: timezone.zone_compare, args: [Europe/Berlin], returns: false}
- {call: timezone.set_zone, args: [Europe/Berlin], returns: true, files: {/etc/localtime: {link: /usr/share/zoneinfo/Europe/Berlin}}}
- {call: timezone.get_hwclock, returns: UTC}
- {call: timezone.set_hwclock, args: [localtime], returns: true, files: {/etc/adjtime: "0.0 0 0.0\n0\nLOCAL\n"}}
- state: timezone.system
  args: {name: Europe/Berlin}
  changes: {timezone: Europe/Berlin}
  files: {/etc/localtime: {link: /usr/share/zoneinfo/Europe/Berlin}}
- state: timezone.system
  args: {name: Europe/Berlin}
  machine: systemd
  given:
    files: {/etc/adjtime: "0.0 0 0.0\n0\nLOCAL\n"}
    commands: {timedatectl set-local-rtc false: {then: {files: {/etc/adjtime: "0.0 0 0.0\n0\nUTC\n"}}}}
  changes: {timezone: Europe/Berlin, utc: true}
  runs: [timedatectl set-timezone Europe/Berlin, timedatectl set-local-rtc false]
  files: {/etc/localtime: {link: /usr/share/zoneinfo/Europe/Berlin}}
- {state: timezone.system, args: {name: Mars/Olympus}, result: false, comment: Zone does not exist...}
