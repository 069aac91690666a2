machine: systemd
given:
  files:
    /lib/systemd/system/nginx.service: ""
    /lib/systemd/system/cups.service: ""
  # nginx runs and is enabled, and cups is neither.
  commands:
    systemctl --no-pager show --property=...: "LoadState=not-found\nActiveState=inactive\n"
    systemctl --no-pager show --property=... -- nginx.service: "Id=nginx.service\nLoadState=loaded\nActiveState=active\n"
    systemctl --no-pager show --property=... -- cups.service: "Id=cups.service\nLoadState=loaded\nActiveState=inactive\n"
    systemctl --no-pager is-enabled -- nginx.service: "enabled\n"
    systemctl --no-pager is-enabled -- cups.service: {stdout: "disabled\n", status: 1}
    systemctl --no-pager list-unit-files ...: "cups.service disabled\nnginx.service enabled\n"
    systemctl --no-pager start -- cups.service:
      then: {commands: {systemctl --no-pager show ... -- cups.service: "Id=cups.service\nActiveState=active\n"}}
    systemctl --no-pager stop -- nginx.service:
      then: {commands: {systemctl --no-pager show ... -- nginx.service: "Id=nginx.service\nActiveState=inactive\n"}}
    systemctl --no-pager enable -- cups.service: {then: {commands: {systemctl --no-pager is-enabled ...: "enabled\n"}}}
    systemctl --no-pager disable -- nginx.service: {then: {commands: {systemctl --no-pager is-enabled ...: "disabled\n"}}}
    systemctl --no-pager mask -- cups.service: {then: {files: &masked {/etc/systemd/system/cups.service: {link: /dev/null}}}}
    systemctl --no-pager unmask -- cups.service: {then: {files: {/etc/systemd/system/cups.service: null}}}
cases:
- {call: service.available, args: [nginx], returns: true}
- {call: service.disable, args: [nginx], returns: true, runs: [&disable systemctl --no-pager disable -- nginx.service]}
- {call: service.disabled, args: [cups], returns: true}
- {call: service.enable, args: [cups], returns: true, runs: [&enable systemctl --no-pager enable -- cups.service]}
- {call: service.enabled, args: [nginx], returns: true}
- {call: service.force_reload, args: [nginx], returns: true, runs: [systemctl --no-pager force-reload -- nginx.service]}
- {call: service.full_restart, args: [nginx], returns: true, runs: [&restart systemctl --no-pager restart -- nginx.service]}
- {call: service.get_all, returns: [cups, nginx]}
- {call: service.get_disabled, returns: [cups]}
- {call: service.get_enabled, returns: [nginx]}
- call: service.get_running
  given: {commands: {systemctl --no-pager list-units ...: "init.scope loaded active running\nnginx.service loaded active running\n"}}
  returns: [nginx]
- {call: service.mask, args: [cups], returns: true, runs: [&mask systemctl --no-pager mask -- cups.service]}
- {call: service.masked, args: [cups], given: {files: *masked}, returns: true}
- {call: service.missing, args: [apache2], returns: true}
- {call: service.offline, returns: false}
- {call: service.offline, given: {files: {/run/systemd/system: null}}, returns: true}
- {call: service.reload, args: [nginx], returns: true, runs: [&reload systemctl --no-pager reload -- nginx.service]}
- {call: service.restart, args: [nginx], returns: true, runs: [*restart]}
- call: service.show
  args: [nginx]
  given: {commands: {systemctl --no-pager show -- nginx.service: "MainPID=700\nAfter=a.target b.target\n"}}
  returns: {MainPID: "700", After: [a.target, b.target]}
- {call: service.start, args: [cups], returns: true, runs: [&start systemctl --no-pager start -- cups.service]}
- {call: service.start, args: [--all], error: ...not the name of a service}
- {call: service.status, args: [nginx], returns: true}
- {call: service.status, args: ["*"], returns: {cups: false, nginx: true}}
- {call: service.stop, args: [nginx], returns: true, runs: [&stop systemctl --no-pager stop -- nginx.service]}
- {call: service.systemctl_reload, returns: true, runs: [systemctl --no-pager --system daemon-reload]}
- {call: service.unmask, args: [cups], given: {files: *masked}, returns: true, runs: [&unmask systemctl --no-pager unmask -- cups.service]}

- {state: service.dead, args: {name: nginx, enable: false}, changes: {nginx: true}, runs: [*stop, *disable]}
- {state: service.dead, args: {name: nginx}, changes: {nginx: false}, runs: [*stop]}
- {state: service.dead, args: {name: apache2}, comment: The named service apache2 is not available}
- {state: service.disabled, args: {name: nginx}, changes: {nginx: true}, runs: [*disable]}
- {state: service.enabled, args: {name: cups}, changes: {cups: true}, runs: [*enable]}
- state: service.masked
  args: {name: cups}
  given: {files: {/etc/systemd/system: {directory: true}}}
  changes: {masked: {old: false, new: true}}
  runs: [*mask]
- {state: service.running, args: {name: cups, enable: true}, changes: {cups: true}, runs: [*start, *enable]}
- {state: service.running, args: {name: cups, init_delay: 3}, changes: {cups: true}, runs: [*start, (sleep) 3]}
- {state: service.running, args: {name: nginx}, watched: true, changes: {nginx: true}, runs: [*restart]}
- {state: service.running, args: {name: nginx, reload: true}, watched: true, changes: {nginx: true}, runs: [*reload]}
- {state: service.running, args: {name: apache2}, result: false, comment: The named service apache2 is not available...}
# systemctl succeeds, and the service does not stay up.
- {state: service.running, args: {name: cups}, given: {commands: {systemctl --no-pager start ...: 0}}, predicts: {result: null}, result: false, runs: [*start]}
# An init script with no `status`.
- state: service.running
  args: {name: legacy, sig: legacyd}
  given:
    files: {/run/systemd/system: null, /run/initctl: ""}
    commands:
      /etc/init.d/legacy start:
        then:
          files:
            /proc/5000001/status: "Name:\tlegacyd\nState:\tS (sleeping)\nUid:\t0\n"
            /proc/5000001/cmdline: legacyd
  changes: {legacy: true}
  runs: [/etc/init.d/legacy start]
- {state: service.unmasked, args: {name: cups}, given: {files: *masked}, changes: {masked: {old: true, new: false}}, runs: [*unmask]}
- call: service.get_static
  given: {commands: {systemctl --no-pager is-enabled -- cups.service: "static\n", systemctl --no-pager list-unit-files ...: "cups.service static\nnginx.service enabled\n"}}
  returns: [cups]
- call: service.execs
  given: {commands: {systemctl --no-pager show -- nginx.service: "ExecStart={ path=/usr/sbin/nginx ; argv[]=nginx }\n", systemctl --no-pager show -- cups.service: "Id=cups.service\n"}}
  returns: {nginx: /usr/sbin/nginx}
- state: service.running
  args: {name: nginx, beacon: true, beacon_data: {interval: 5}}
  given: {minion: {beacons: {}}}
  sends:
  - change_beacons:
      beacon_service_nginx: [{services: {nginx: {onchangeonly: true, ...: ...}}}, {interval: 5}, {beacon_module: service}]
- {call: service.firstboot, kwargs: {hostname: web2, root: /mnt}, returns: true, runs: [systemd-firstboot --hostname=web2 --root=/mnt]}
