given:
  commands:
    supervisorctl status: {status: 3, stdout: "mail   STOPPED   Not started\nweb:a  RUNNING   pid 7, uptime 0:01:00\n"}
    supervisorctl start mail: {stdout: "mail: started\n", then: {commands: {supervisorctl status: "mail RUNNING pid 8\n"}}}
    "supervisorctl stop web:": {stdout: "web:a: stopped\n", then: {commands: {supervisorctl status: "web:a STOPPED\n"}}}
cases:
- {call: supervisord.status, returns: {mail: {state: STOPPED, reason: Not started}, "web:a": {state: RUNNING, reason: "pid 7, uptime 0:01:00"}}}
- {call: supervisord.status_raw, returns: mail   STOPPED...}
- {call: supervisord.status_bool, args: [mail, RUNNING], given: {commands: {supervisorctl status mail: "mail STOPPED\n"}}, returns: false}
- {call: supervisord.start, args: [mail], returns: "mail: started", runs: [supervisorctl start mail]}
- {call: supervisord.stop, args: ["web:*"], returns: "web:a: stopped", runs: ["supervisorctl stop web:"]}
- {call: supervisord.restart, kwargs: {conf_file: /srv/s.conf}, returns: "", runs: [supervisorctl -c /srv/s.conf restart all]}
- {call: supervisord.add, args: ["web:"], returns: "", runs: [supervisorctl add web]}
- {call: supervisord.remove, args: [mail], returns: "", runs: [supervisorctl remove mail]}
- {call: supervisord.reread, returns: "", runs: [supervisorctl reread]}
- {call: supervisord.update, returns: "", runs: [supervisorctl update]}
- {call: supervisord.custom, args: [pid], returns: "", runs: [supervisorctl pid]}
- call: supervisord.options
  args: [mail]
  given:
    files:
      /etc/supervisor/supervisord.conf: "[include]\nfiles = conf.d/*.conf\n"
      /etc/supervisor/conf.d/mail.conf: "[program:mail]\ncommand=/bin/mail -q ; ours\nautostart=true\nstartsecs = 5\n"
  returns: {command: /bin/mail -q, autostart: true, startsecs: 5}
- {state: supervisord.running, args: {name: mail}, changes: {mail: "Starting service: mail"}, runs: [supervisorctl start mail]}
- {state: supervisord.running, args: {name: "web:"}, watched: true, changes: {"web:": "Restarting group: web:"}, runs: ["supervisorctl restart web:"]}
- state: supervisord.running
  args: {name: mail}
  given: {commands: {supervisorctl status: {status: 4, stdout: "unix:///var/run/supervisor.sock no such file\n"}}}
  result: false
  comment: supervisord does not answer...
- {state: supervisord.dead, args: {name: "web:"}, changes: {"web:": "Stopping service: web:"}, runs: ["supervisorctl stop web:"]}
- {state: supervisord.dead, args: {name: mail}, watched: true, comment: Service mail is not running}
