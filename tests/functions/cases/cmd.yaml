cases:
- call: cmd.run
  args: [uptime -p]
  given: {commands: {"/bin/sh -c 'uptime -p'": "up 3 days\n"}}
  returns: up 3 days
  runs: ["/bin/sh -c 'uptime -p'"]
- state: cmd.run
  args: {name: make install, cwd: /srv, runas: alice, creates: /srv/app}
  given: {commands: {"/bin/sh -c 'make install'": {stdout: "Done\n", then: {files: {/srv/app: ""}}}}}
  changes: {pid: ..., retcode: 0, stdout: Done, stderr: ""}
  runs: [{command: "/bin/sh -c 'make install'", cwd: /srv, runas: alice}]
