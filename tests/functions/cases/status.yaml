machine: proc
cases:
- call: status.cpuinfo
  given: {files: {/proc/cpuinfo: "model name\t: EPYC\nflags\t\t: fpu sse2\n"}}
  returns: {model name: EPYC, flags: [fpu, sse2]}
- call: status.cpustats
  returns:
    cpu: {user: 10, nice: 0, system: 10, idle: 80, iowait: 0, irq: 0, softirq: 0, steal: 0}
    intr: {total: 9, irqs: [4, 5]}
    btime: 1720000000
    ...: ...
- call: status.diskstats
  given: {files: {/proc/diskstats: " 254 0 vda 1 2 3 4 5 6 7 8 9 10 11\n"}}
  returns: {vda: {major: 254, device: vda, reads_issued: 1, writes_completed: 5, weighted_ms_spent_in_io: 11, ...: ...}}
- {call: status.diskusage, args: [ext?], returns: {/: {available: 3221225472, total: 10737418240}}}
- {call: status.loadavg, given: {files: {/proc/loadavg: "0.50 0.25 1.00 1/99 123\n"}}, returns: {1-min: 0.5, 5-min: 0.25, 15-min: 1.0}}
- {call: status.meminfo, returns: {MemTotal: {value: "1000", unit: kB}, ...: ...}}
- call: status.netdev
  given: {files: {/proc/net/dev: "Inter-| Receive\n  eth0: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n"}}
  returns: {eth0: {iface: eth0, rx_bytes: 1, tx_bytes: 9, tx_compressed: 16, ...: ...}}
- {call: status.nproc, given: {grains: {num_cpus: 2}}, returns: 2}
- {call: status.pid, args: [nginx], returns: "5000002"}
- {call: status.procs, returns: {"5000001": {user: root, cmd: /sbin/init}, "5000002": {user: www-data, cmd: nginx -g daemon off;}}}
- {call: status.time, args: ["%Y-%m-%d"], returns: 20...-...-...}
- call: status.uptime
  given: {files: {/proc/uptime: "97500.25 1.00\n"}, commands: {who -s: "alice pts/0\n"}}
  returns: {seconds: 97500, days: 1, time: "3:5", users: 1, since_iso: ..., since_t: ...}
- {call: status.version, given: {files: {/proc/version: "Linux version 6.1.0\n"}}, returns: Linux version 6.1.0}
- {call: status.vmstats, returns: {pswpin: 1, pswpout: 2}}
- call: status.w
  given: {commands: {w -fh: "alice pts/0 09:00 1.00s 0.10s 0.01s vim notes\n"}}
  returns: [{user: alice, tty: pts/0, login: "09:00", idle: 1.00s, jcpu: 0.10s, pcpu: 0.01s, what: vim notes}]
- call: status.netstats
  given: {files: {/proc/net/netstat: "TcpExt: SyncookiesSent TW\nTcpExt: 0 7\n"}}
  returns: {TcpExt: {SyncookiesSent: 0, TW: 7}}
- {call: status.custom, given: {opts: {status.meminfo.custom: [MemFree, None]}}, returns: {MemFree: {value: "100", unit: kB}, None: UNKNOWN}}
- call: status.all_status
  given: {files: {/proc/net/netstat: "TcpExt: SyncookiesSent TW\nTcpExt: 0 7\n", /proc/loadavg: "0.50 1.00 2.00 1/100 9\n", /proc/net/dev: "a\nb\n eth0: 100 2 0 0 0 0 0 0 300 4 0 1 0 0 0 0\n", /proc/diskstats: "8 0 sda 1 0 8 3 2 0 16 4 0 5 7\n8 1 sda1 1 0 8 3 2 0 16 4 0 5 7\n", /sys/block/sda: {directory: true}, /proc/cpuinfo: "model: 1\n", /proc/uptime: "60.0 1\n"}, commands: {w -fh: "", who -s: ""}}
  returns: {netstats: {TcpExt: "..."}, w: [], "...": "..."}
- state: status.loadavg
  args: {name: "1-min", maximum: 4}
  given: {files: {/proc/loadavg: "0.50 1.00 2.00 1/100 9\n"}}
  comment: Load avg in acceptable range
- state: status.loadavg
  args: {name: "15-min", maximum: 1.5}
  given: {files: {/proc/loadavg: "0.50 1.00 2.00 1/100 9\n"}}
  result: false
  comment: Load avg is above maximum of 1.5 at 2
- {state: status.process, args: {name: nginx}}
- {state: status.process, args: {name: postgres}, result: false}
- {call: status.proxy_reconnect, args: [junos], returns: false}
- call: status.master
  args: [web1]
  given: &connected
    files:
      /proc/net/tcp: "heading\n0: 0500000A:9C40 0500000A:1199 01 00000000:00000000 00:00000000 00000000 0 0 77\n"
      /proc/net/tcp6: "heading\n"
  returns: true
- {call: status.master, args: [localhost], given: *connected, returns: false}
- {call: status.master, args: [nowhere], given: *connected, returns: null}
- {call: status.ping_master, args: [web1], given: {commands: {"(connect) tcp 10.0.0.5:4506": 0}}, returns: true}
- {call: status.ping_master, args: [web1], given: {commands: {"(connect) tcp 10.0.0.5:4506": 1}}, returns: false}
