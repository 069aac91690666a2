given:
  files:
    # It holds app/, and app/README with the text "Hello".
    /srv/app.tar.gz: !!binary H4sIAAAAAAACA+3ROwqAMBBF0aldhTswSibWgoKNjTtIYScofvZvsBSxiyDe07zpprh+njOJzASl6rnBdW9up4VKqvKCfd38El7KP/nQv2+qumvi9nfWPvR3l/6lNbmkhv7RtcM4TokAAAAAAAAAAAAAAAAA+KADaDG/pQAoAAA=
    # It holds README.
    /srv/app.zip: !!binary UEsDBBQAAAAAAAAAIQAWNZYxBgAAAAYAAAAGAAAAUkVBRE1FSGVsbG8KUEsBAhQDFAAAAAAAAAAhABY1ljEGAAAABgAAAAYAAAAAAAAAAAAAAIABAAAAAFJFQURNRVBLBQYAAAAAAQABADQAAAAqAAAAAAA=
    /srv/logs/a.log: one
cases:
- {call: archive.list, args: [/srv/app.tar.gz], returns: [app/, app/README]}
- {call: archive.list, args: [/srv/app.tar.gz], kwargs: {strip_components: 1}, returns: [README]}
- state: archive.extracted
  args: {name: /opt, source: /srv/app.tar.gz, user: alice}
  given: {files: {/opt: {directory: true}}}
  changes: {extracted_files: [app, app/README], updated ownership: true}
  files: {/opt/app/README: {content: "Hello\n", uid: 1000}}
- state: archive.extracted
  args: {name: /opt/app, source: /srv/app.tar.gz, options: --strip-components=1, enforce_toplevel: false}
  given:
    commands: {tar xv ...: {stdout: "app/README\n", then: {files: {/opt/app/README: "Hello\n"}}}}
  changes: {directories_created: [/opt/app/], extracted_files: [app/README]}
  runs: [{command: tar xv --strip-components=1 -f /srv/app.tar.gz, cwd: /opt/app}]
- state: archive.extracted
  args: {name: /opt, source: /srv/app.tar.gz}
  given: {files: {/opt/app: In the way}}
  result: false
  comment: ...
- call: archive.tar
  args: [czf, /srv/logs.tgz, "*.log"]
  kwargs: {cwd: /srv/logs}
  returns: []
  runs: [{command: tar czf /srv/logs.tgz a.log, cwd: /srv/logs}]
- {call: archive.gzip, args: [/srv/logs/a.log], returns: [], runs: [gzip -- /srv/logs/a.log]}
- {call: archive.gunzip, args: [/srv/app.tar.gz], returns: [], runs: [gunzip -- /srv/app.tar.gz]}
- {call: archive.cmd_zip, args: [/srv/logs.zip, /srv/logs], returns: [], runs: [zip -r /srv/logs.zip /srv/logs]}
- {call: archive.cmd_unzip, args: [/srv/app.zip, /opt], kwargs: {excludes: "a,b"}, returns: [], runs: [unzip /srv/app.zip -d /opt -x a b]}
- {call: archive.rar, args: [/srv/logs.rar, /srv/logs], returns: [], runs: [rar a -idp /srv/logs.rar /srv/logs]}
- {call: archive.unrar, args: [/srv/logs.rar, /opt], returns: [], runs: [unrar x -idp /srv/logs.rar /opt/]}
- {call: archive.zip, args: [/srv/logs.zip, logs], kwargs: {cwd: /srv}, returns: [logs/, logs/a.log], files: {/srv/logs.zip: {uid: 0}}}
- {call: archive.unzip, args: [/srv/app.zip, /srv/logs], returns: [README], files: {/srv/logs/README: "Hello\n"}}
- {call: archive.is_encrypted, args: [/srv/app.zip], returns: false}
