cases:
- state: file.managed
  args: {name: /etc/motd, source: "salt://motd", user: alice, mode: "0640"}
  given:
    tree: {motd: "Welcome\n"}
    files: {/etc/motd: "Old\n"}
  changes: {diff: "...-Old\n+Welcome\n", user: alice, mode: "0640"}
  files: {/etc/motd: {content: "Welcome\n", uid: 1000, mode: "0640"}}
- state: file.managed
  args: {name: /srv/notes, source: $SERVER/notes, skip_verify: true}
  given: {http: {/notes: "Hello\n"}}
  changes: {diff: New file, ...: ...}
  files: {/srv/notes: "Hello\n"}
