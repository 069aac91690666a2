cases:
- {call: group.add, args: [deploy, 2000], returns: true, runs: [groupadd -g 2000 -- deploy]}
- call: group.add
  args: [sudo]
  kwargs: {system: true, root: /mnt}
  given: {commands: {groupadd ...: 9}}
  returns: false
  retcode: 9
  runs: [groupadd --root /mnt -r -- sudo]
- {call: group.adduser, args: [www-data, alice], returns: true, runs: [gpasswd --add alice -- www-data]}
- {call: group.chgid, args: [sudo, 28], returns: true, runs: [groupmod -g 28 -- sudo]}
- {call: group.delete, args: [sudo], returns: true, runs: [groupdel -- sudo]}
- {call: group.deluser, args: [sudo, alice], returns: true, runs: [gpasswd --delete alice -- sudo]}
- {call: group.deluser, args: [sudo, root], returns: true}
- {call: group.getent, returns: [{name: root, passwd: x, gid: 0, members: []}, ...]}
- {call: group.info, args: [sudo], returns: {name: sudo, passwd: x, gid: 27, members: [alice]}}
- {call: group.info, args: [nothing], returns: {}}
- {call: group.members, args: [sudo, "alice,root"], returns: true, runs: ["gpasswd --members alice,root -- sudo"]}

- state: group.absent
  args: {name: games}
  given:
    files: {/etc/group: "root:x:0:\ngames:x:60:\n"}
    commands: {groupdel -- games: {then: {files: {/etc/group: "root:x:0:\n"}}}}
  changes: {games: ""}
  runs: [groupdel -- games]
- state: group.absent
  args: {name: alice}
  given: {commands: {groupdel ...: {status: 8, stderr: cannot remove the primary group}}}
  result: false
  runs: [groupdel -- alice]
- state: group.present
  args: {name: deploy, gid: 2000}
  given: {commands: {groupadd ...: {then: {files: {/etc/group: {append: "deploy:x:2000:\n"}}}}}}
  changes: {name: deploy, passwd: x, gid: 2000, members: []}
  runs: [groupadd -g 2000 -- deploy]
- state: group.present
  args: {name: sudo, addusers: [root], delusers: [alice]}
  given: {commands: {gpasswd --delete ...: {then: {files: {/etc/group: "sudo:x:27:root\n"}}}}}
  changes: {Final: All changes applied successfully}
  runs: [gpasswd --add root -- sudo, gpasswd --delete alice -- sudo]
- {state: group.present, args: {name: deploy, gid: 27}, result: false, comment: ...already taken by group sudo...}
