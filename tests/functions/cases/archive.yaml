given:
  files:
    # It holds app/, and app/README with the text "Hello".
    /srv/app.tar.gz: !!binary H4sIAAAAAAACA+3ROwqAMBBF0aldhTswSibWgoKNjTtIYScofvZvsBSxiyDe07zpprh+njOJzASl6rnBdW9up4VKqvKCfd38El7KP/nQv2+qumvi9nfWPvR3l/6lNbmkhv7RtcM4TokAAAAAAAAAAAAAAAAA+KADaDG/pQAoAAA=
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
