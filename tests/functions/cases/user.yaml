given:
  files:
    /etc/login.defs: "USERGROUPS_ENAB yes\n"
    /etc/shadow: "alice:$6$salt$digest:19500:0:90:7:::\n"
  commands:
    useradd ... deploy:
      then:
        files:
          /etc/passwd: {append: "deploy:x:1001:1001::/home/deploy:/bin/bash\n"}
          /etc/group: {append: "deploy:x:1001:\n"}
          /etc/shadow: {append: "deploy:!:19500:0:99999:7:::\n"}
          /home/deploy: {directory: true, uid: 1001, gid: 1001}
cases:
- call: user.add
  args: [deploy]
  kwargs: {shell: /bin/bash, groups: [sudo]}
  returns: true
  runs: &add [useradd -s /bin/bash -m -- deploy, usermod -G sudo -- deploy]
- {call: user.chfullname, args: [alice, Alice Smith], returns: true, runs: ["usermod -c 'Alice Smith' -- alice"]}
- {call: user.chgid, args: [alice, 33], returns: true, runs: [usermod -g 33 -- alice]}
- {call: user.chgroups, args: [alice, www-data], kwargs: {append: true}, returns: true, runs: [usermod -aG www-data -- alice]}
- {call: user.chhome, args: [alice, /srv/alice], returns: true, runs: [usermod -d /srv/alice -- alice]}
- {call: user.chhomephone, args: [alice, 555-0101], returns: true, runs: ["usermod -c Alice,,,555-0101 -- alice"]}
- {call: user.chother, args: [alice, on-call], returns: true, runs: ["usermod -c Alice,,,,on-call -- alice"]}
- {call: user.chroomnumber, args: [alice, 12], returns: true, runs: ["usermod -c Alice,12 -- alice"]}
- {call: user.chshell, args: [alice, /bin/zsh], returns: true, runs: [usermod -s /bin/zsh -- alice]}
- {call: user.chshell, args: [nobody, /bin/zsh], error: User 'nobody' does not exist}
- {call: user.chuid, args: [alice, 1500], returns: true, runs: [usermod -u 1500 -- alice]}
- {call: user.chworkphone, args: [alice, 555-0100], returns: true, runs: ["usermod -c Alice,,555-0100 -- alice"]}
- {call: user.delete, args: [alice], kwargs: {remove: true}, returns: true, runs: [userdel -r -- alice]}
- {call: user.getent, returns: [{name: root, uid: 0, ...: ...}, ...]}
- call: user.info
  args: [alice]
  returns:
    {name: alice, passwd: x, uid: 1000, gid: 1000, groups: [alice, sudo], home: /home/alice, shell: /bin/bash,
     fullname: Alice, roomnumber: "", workphone: "", homephone: "", other: ""}
- {call: user.info, args: [nobody], returns: {}}
- {call: user.list_groups, args: [alice], returns: [alice, sudo]}
- {call: user.list_users, returns: [alice, root, www-data]}
- {call: user.primary_group, args: [alice], returns: alice}
- {call: user.rename, args: [alice, asmith], returns: true, runs: [usermod -l asmith -- alice]}
- {call: user.rename, args: [alice, root], error: User 'root' already exists}

- state: user.absent
  args: {name: alice, purge: true}
  given:
    commands:
      userdel ...: {then: {files: {/etc/passwd: "root:x:0:0::/root:/bin/sh\n", /etc/group: "sudo:x:27:\n", /home/alice: null}}}
  changes: {alice: removed, alice group: removed}
  runs: [userdel -r -- alice]
- state: user.present
  args: {name: deploy, shell: /bin/bash, groups: [sudo]}
  given: {commands: {usermod -G sudo -- deploy: {then: {files: {/etc/group: "sudo:x:27:alice,deploy\ndeploy:x:1001:\n"}}}}}
  changes: {name: deploy, uid: 1001, gid: 1001, groups: [deploy, sudo], home: /home/deploy, shell: /bin/bash, ...: ...}
  runs: *add
- state: user.present
  args: {name: alice, password: $6$salt$new}
  given: {commands: {chpasswd -e: {then: {files: {/etc/shadow: "alice:$6$salt$new:19500:0:90:7:::\n"}}}}}
  changes: {passwd: XXX-REDACTED-XXX}
  runs: [{command: chpasswd -e, stdin: "alice:$6$salt$new\n"}]
- {state: user.present, args: {name: alice, uid: 1500}, result: false, comment: ...allow_uid_change...}
- {state: user.present, args: {name: deploy, groups: [nothing]}, result: false, comment: ...nothing...}
