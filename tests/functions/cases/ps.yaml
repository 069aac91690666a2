machine: proc
cases:
- {call: ps.boot_time, returns: 1720000000}
- {call: ps.boot_time, args: ["%Y-%m"], returns: 2024-07}
- call: ps.cpu_percent
  args: [1]
  given: {commands: {(sleep) 1: {then: {files: {/proc/stat: "cpu 30 0 15 155 0 0 0 0\n"}}}}}
  returns: 25.0
  runs: [(sleep) 1]
- {call: ps.disk_partitions, returns: [{device: /dev/vda1, mountpoint: /, fstype: ext4, opts: "rw,relatime"}]}
- {call: ps.disk_usage, args: [/], returns: {total: 10737418240, used: 6442450944, free: 3221225472, percent: 66.7}}
- {call: ps.get_pid_list, returns: [5000001, 5000002]}
- {call: ps.kill_pid, args: [4321], kwargs: {signal: 9}, returns: true, runs: [(signal) 9 4321]}
- {call: ps.kill_pid, args: [4321], given: {commands: {(signal) ...: 1}}, returns: false, runs: [(signal) 15 4321]}
- {call: ps.kill_pid, args: [0], error: 0 is not the ID of a process}
- {call: ps.num_cpus, returns: 2}
- {call: ps.pgrep, args: [nginx], returns: [5000002]}
- {call: ps.pgrep, args: [daemon off], kwargs: {full: true, user: root}, returns: null}
- {call: ps.pkill, args: [nginx], returns: {killed: [5000002]}, runs: [(signal) 15 5000002]}
- {call: ps.pkill, args: [""], error: ...every process}
- call: ps.proc_info
  args: [5000002]
  returns:
    {pid: 5000002, ppid: 5000001, name: nginx, cmdline: [nginx, -g, daemon off;], username: www-data, status: running,
     num_threads: 4, exe: /usr/sbin/nginx, cwd: null}
- call: ps.psaux
  args: [nginx]
  given: {commands: {ps aux: "root 1 init\nwww-data 2 nginx\n"}}
  returns: [nginx, [www-data 2 nginx], 1 occurrence(s).]
- {call: ps.swap_memory, returns: {total: 204800, used: 51200, free: 153600, percent: 25.0, sin: 4096, sout: 8192}}
- {call: ps.total_physical_memory, returns: 1024000}
- {call: ps.virtual_memory, returns: {total: 1024000, available: 256000, percent: 75.0, free: 102400, ...: ...}}
- call: ps.top
  args: [1, 0]
  given: {files: {/proc/5000002/stat: "5000002 (nginx) R 1 0 0 0 0 0 0 0 0 0 150 50 0 0 0 0 4 0 200"}}
  returns: [{cmd: [nginx, "-g", "daemon off;"], user: www-data, status: running, pid: 5000002, create_time: 1720000002.0, cpu: {user: 1.5, system: 0.5, "...": "..."}, mem: "..."}]
  runs: ["(sleep) 0"]
- {call: ps.cpu_times, returns: {user: 0.1, system: 0.1, idle: 0.8, "...": "..."}}
- {call: ps.disk_partition_usage, returns: [{device: /dev/vda1, mountpoint: "/", percent: "...", "...": "..."}]}
- call: ps.network_io_counters
  args: [eth0]
  given: {files: {/proc/net/dev: "a\nb\n eth0: 100 2 0 0 0 0 0 0 300 4 0 1 0 0 0 0\n", /proc/diskstats: "8 0 sda 1 0 8 3 2 0 16 4 0 5 7\n8 1 sda1 1 0 8 3 2 0 16 4 0 5 7\n", /sys/block/sda: {directory: true}}}
  returns: {bytes_sent: 300, bytes_recv: 100, dropout: 1, "...": "..."}
- call: ps.disk_io_counters
  given: {files: {/proc/net/dev: "a\nb\n eth0: 100 2 0 0 0 0 0 0 300 4 0 1 0 0 0 0\n", /proc/diskstats: "8 0 sda 1 0 8 3 2 0 16 4 0 5 7\n8 1 sda1 1 0 8 3 2 0 16 4 0 5 7\n", /sys/block/sda: {directory: true}}}
  returns: {read_bytes: 4096, write_count: 2, "...": "..."}
- call: ps.get_users
  given: {commands: {who -u: "alice pts/0 Jan  1 00:00 . 812 (10.0.0.9)\n"}}
  returns: [{name: alice, terminal: pts/0, host: "10.0.0.9", started: "...", pid: 812}]
- {call: ps.lsof, args: [nginx], given: {commands: {lsof -c nginx: "nginx 2 cwd /\n"}}, returns: [nginx, nginx 2 cwd /]}
- {call: ps.netstat, args: [nginx], given: {commands: {netstat -nap: "tcp :22 sshd\ntcp :80 nginx\n"}}, returns: [nginx, ["tcp :80 nginx"]]}
- {call: ps.ss, args: [nginx], given: {commands: {ss -neap: "tcp :22 sshd\ntcp :80 nginx\n"}}, returns: [nginx, ["tcp :80 nginx"]]}
- {call: ps.status, args: [running], returns: [{pid: 5000002, name: nginx}]}
