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
