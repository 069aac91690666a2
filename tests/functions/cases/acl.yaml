given:
  programs: [setfacl]
  files: {/srv/data: {directory: true}}
  commands:
    getfacl --version: "getfacl 2.3.1\n"
    getfacl --absolute-names -- /srv/data: |+
      # file: /srv/data
      # owner: root
      # group: root
      user::rwx
      user:alice:r--
      group::r-x
      mask::r-x
      other::---

    setfacl -m user:alice:rw -- /srv/data:
      then: {commands: {getfacl ...: "# file: /srv/data\nuser:alice:rw-\n\n"}}
    setfacl -m user:alice:rw,user:www-data:rw -- /srv/data:
      then: {commands: {getfacl ...: "# file: /srv/data\nuser:alice:rw-\nuser:www-data:rw-\n\n"}}
    setfacl -x ...:
      then: {commands: {getfacl ...: "# file: /srv/data\nuser::rwx\n\n"}}
cases:
- {call: acl.version, returns: 2.3.1}
- call: acl.getfacl
  args: [/srv/data]
  returns:
    /srv/data:
      comment: {file: /srv/data, owner: root, group: root}
      user:
      - root: {octal: 7, permissions: {read: true, write: true, execute: true}}
      - alice: {octal: 4, permissions: {read: true, write: false, execute: false}}
      ...: ...
- {call: acl.modfacl, args: [user, alice, rw, /srv/data], returns: true, runs: ["setfacl -m user:alice:rw -- /srv/data"]}
- {call: acl.delfacl, args: [user, alice, /srv/data], returns: true, runs: ["setfacl -x user:alice -- /srv/data"]}
- {call: acl.wipefacls, args: [/srv/data], kwargs: {recursive: true}, returns: true, runs: [setfacl -R -b -- /srv/data]}
- state: acl.present
  args: {name: /srv/data, acl_type: user, acl_name: alice, perms: rw}
  changes:
    old: {acl_name: alice, acl_type: user, perms: r--}
    new: {acl_name: alice, acl_type: user, perms: rw}
  runs: ["setfacl -m user:alice:rw -- /srv/data"]
- state: acl.list_present
  args: {name: /srv/data, acl_type: user, acl_names: [alice, www-data], perms: rw}
  changes: {new: {acl_name: "alice, www-data", acl_type: user, perms: rw}}
  runs: ["setfacl -m user:alice:rw,user:www-data:rw -- /srv/data"]
- state: acl.absent
  args: {name: /srv/data, acl_type: user, acl_name: alice}
  predicts: {result: null}
  runs: ["setfacl -x user:alice -- /srv/data"]
- state: acl.list_absent
  args: {name: /srv/data, acl_type: user, acl_names: [alice, www-data]}
  predicts: {result: null}
  runs: ["setfacl -x user:alice,user:www-data -- /srv/data"]
