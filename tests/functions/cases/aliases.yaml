given:
  programs: [newaliases]
  files: {/etc/aliases: "# Mail\npostmaster: root\n"}
cases:
- {call: aliases.list_aliases, returns: {postmaster: root}}
- {call: aliases.get_target, args: [postmaster], returns: root}
- {call: aliases.has_target, args: [postmaster, root], returns: true}
- {call: aliases.has_target, args: [postmaster, alice], returns: false}
- {call: aliases.set_target, args: [postmaster, alice], returns: true, runs: [newaliases], files: {/etc/aliases: "# Mail\npostmaster: alice\n"}}
- {call: aliases.rm_alias, args: [postmaster], returns: true, runs: [newaliases], files: {/etc/aliases: "# Mail\n"}}
- state: alias.present
  args: {name: root, target: [alice, ops@example.com]}
  changes: {alias: root}
  runs: [newaliases]
  files: {/etc/aliases: "# Mail\npostmaster: root\nroot: alice, ops@example.com\n"}
- state: alias.absent
  args: {name: postmaster}
  changes: {alias: postmaster}
  runs: [newaliases]
  files: {/etc/aliases: "# Mail\n"}
# The file is put back, so that the next run tries again.
- state: alias.present
  args: {name: root, target: alice}
  given: {commands: {newaliases: {status: 1, stderr: cannot open aliases.db}}}
  predicts: {result: null}
  result: false
  comment: /etc/aliases is left as it was...cannot open aliases.db...
  runs: [newaliases]
