given: {programs: [nginx]}
cases:
- {call: nginx.version, given: {commands: {nginx -v: "nginx version: nginx/1.22.1\n"}}, returns: "1.22.1"}
- call: nginx.build_info
  given: {commands: {nginx -V: "nginx version: nginx/1.22.1\nconfigure arguments: --cc='-g -O2' --with-debug\n"}}
  returns: {info: ["nginx version: nginx/1.22.1"], build arguments: ["--cc='-g -O2'", "--with-debug"]}
- call: nginx.configtest
  given: {commands: {nginx -t: {stderr: "test is successful\n"}}}
  returns: {comment: Syntax OK, stdout: test is successful, result: true}
- call: nginx.signal
  args: [reload]
  returns: 'Command: "/usr/bin/nginx -s reload" completed successfully!'
  runs: [nginx -s reload]
- call: nginx.status
  args: [$SERVER/status]
  given:
    http:
      /status: "Active connections: 1\nserver accepts handled requests\n 7 6 9\nReading: 0 Writing: 1 Waiting: 2\n"
  returns: {active connections: 1, accepted: 7, handled: 6, requests: 9, reading: 0, writing: 1, waiting: 2}
