given:
  programs: [exportfs]
  files: {/etc/exports: "# Ours.\n/srv/old -ro a.example.com \\\n  b.example.com(sync)\n"}
cases:
- {call: nfs3.list_exports, returns: {/srv/old: [{hosts: a.example.com, options: [ro]}, {hosts: b.example.com, options: [ro, sync]}]}}
- call: nfs3.add_export
  kwargs: {path: /srv/new, hosts: "*", options: [ro]}
  returns: {hosts: "*", options: [ro]}
  files: {/etc/exports: "# Ours.\n/srv/old -ro ...\n/srv/new *(ro)\n"}
- {call: nfs3.del_export, kwargs: {path: /srv/old}, returns: {}, files: {/etc/exports: "# Ours.\n"}}
- {call: nfs3.reload_exports, returns: {stdout: "", stderr: "", result: true}, runs: [exportfs -r]}
- state: nfs_export.present
  args: {name: /srv/old, hosts: 10.0.2.0/24, options: [rw, sync]}
  changes: {old: [..., ...], new: [{hosts: 10.0.2.0/24, options: [rw, sync]}]}
  files: {/etc/exports: "# Ours.\n/srv/old 10.0.2.0/24(rw,sync)\n"}
  runs: [exportfs -r]
- {state: nfs_export.present, args: {name: /srv/new, hosts: "a (rw)"}, result: false, comment: ...cannot be a host...}
- {state: nfs_export.absent, args: {name: /srv/old}, changes: {/srv/old: [...]}, files: {/etc/exports: "# Ours.\n"}, runs: [exportfs -r]}
