given:
  tree:
    setup.sh: "#!/bin/sh\necho {{ grains.id }}\n"
  commands:
    /bin/sh -c 'uptime -p': "up 3 days\n"
    /bin/sh -c 'ls /nothing': {stderr: "ls: no such file\n", status: 2}
    ...__natron.tmp...sh...: "web1\n"
cases:
- call: cmd.exec_code
  args: [perl, print 1 + 1]
  given: {commands: {perl ...: "2"}}
  returns: "2"
  runs: [perl $MINION/__natron.tmp...]
- call: cmd.exec_code_all
  args: [perl, exit 3]
  given: {commands: {perl ...: 3}}
  returns: {pid: ..., retcode: 3, stdout: "", stderr: ""}
  retcode: 3
  runs: [perl ...]
- {call: cmd.has_exec, args: [sh], returns: true}
- {call: cmd.has_exec, args: [zsh], returns: false}
- {call: cmd.retcode, args: [ls /nothing], returns: 2, retcode: 2, runs: &ls [/bin/sh -c 'ls /nothing']}
- {call: cmd.retcode, args: [ls /nothing], kwargs: {success_retcodes: [2]}, returns: 0, runs: *ls}
- {call: cmd.run, args: [uptime -p], returns: up 3 days, runs: &uptime [/bin/sh -c 'uptime -p']}
- call: cmd.run
  args: ["tee 'a; b'"]
  kwargs: {python_shell: false, runas: alice, cwd: /srv, env: {A: 1}, stdin: 'x\ny'}
  returns: ""
  runs: [{command: tee 'a; b', runas: alice, cwd: /srv, env: {A: "1"}, stdin: "x\ny"}]
- {call: cmd.run, args: [ls /nothing], kwargs: {raise_err: true}, error: the command failed..., runs: *ls}
- {call: cmd.run, args: [reboot], given: {opts: {cmd_blacklist_glob: [reb*]}}, error: ...not permitted}
- {call: cmd.run, args: [id], kwargs: {runas: nobody}, error: User nobody is not available}
- {call: cmd.run_all, args: [uptime -p], returns: {pid: ..., retcode: 0, stdout: up 3 days, stderr: ""}, runs: *uptime}
- {call: cmd.run_bg, args: [updatedb], returns: {pid: ...}, runs: [/bin/sh -c updatedb]}
- call: cmd.run_chroot
  args: [/srv, ldconfig]
  returns: {pid: ..., retcode: 0, stdout: "", stderr: ""}
  runs: ["unshare --mount sh -c ... sh /srv '' /bin/sh ldconfig /dev /proc /sys"]
- {call: cmd.run_stderr, args: [ls /nothing], returns: "ls: no such file", retcode: 2, runs: *ls}
- {call: cmd.run_stdout, args: [uptime -p], returns: up 3 days, runs: *uptime}
- call: cmd.script
  args: ["salt://setup.sh", "--port 80"]
  returns: &ran {pid: ..., retcode: 0, stdout: web1, stderr: ""}
  runs: [...__natron.tmp...sh --port 80]
- {call: cmd.script, args: ["salt://nothing.sh"], returns: {pid: 0, retcode: 1, stdout: "", stderr: "", cache_error: true}}
- {call: cmd.script_retcode, args: ["salt://setup.sh"], returns: 0, runs: &script [...__natron.tmp...sh]}
- {call: cmd.shell, args: [uptime -p], returns: up 3 days, runs: *uptime}
- {call: cmd.shells, given: {files: {/etc/shells: "# Valid shells\n/bin/sh\n/bin/bash\n"}}, returns: [/bin/sh, /bin/bash]}
- {call: cmd.which, args: [git], given: {programs: [git]}, returns: /usr/bin/git}
- {call: cmd.which_bin, args: [[podman, docker]], given: {programs: [docker]}, returns: /usr/bin/docker}

- state: cmd.run
  args: {name: make install, cwd: /srv, runas: alice, creates: /srv/app}
  given: {commands: {/bin/sh -c 'make install': {stdout: "Done\n", then: {files: {/srv/app: ""}}}}}
  predicts: {changes: {cmd: make install}}
  changes: {pid: ..., retcode: 0, stdout: Done, stderr: ""}
  runs: [{command: /bin/sh -c 'make install', cwd: /srv, runas: alice}]
- state: cmd.run
  args: {name: ls /nothing}
  result: false
  changes: {pid: ..., retcode: 2, stdout: "", stderr: "ls: no such file"}
  runs: *ls
- {state: cmd.run, args: {name: make, cwd: /nothing}, result: false, comment: Desired working directory...}
- state: cmd.run
  args: {name: migrate, stateful: true}
  given: {commands: {/bin/sh -c migrate: "changed=no comment='up to date'\n"}}
  predicts: {result: null}
  comment: up to date
  runs: [/bin/sh -c migrate]
  settles: false
- {state: cmd.script, args: {name: "salt://setup.sh", template: jinja}, changes: *ran, runs: *script, settles: false}
- {state: cmd.wait, args: {name: uptime -p}}
- {state: cmd.wait, args: {name: uptime -p}, watched: true, changes: &up {stdout: up 3 days, ...: ...}, runs: *uptime}
- {state: cmd.wait_script, args: {name: "salt://setup.sh"}, watched: true, changes: *ran, runs: *script}
- {state: cmd.watch, args: {name: uptime -p}, watched: true, changes: *up, runs: *uptime}
