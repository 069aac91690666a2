given:
  files:
    /etc/shadow: |
      root:!$6$salt$rootdigest:19000:0:99999:7:::
      alice:$6$salt$digest:19500:0:90:7:::
cases:
- {call: shadow.default_hash, returns: "!"}
- {call: shadow.del_password, args: [alice], returns: true, runs: [passwd -d -- alice]}
# As `openssl passwd -6 -salt pepper s3cret` gives.
- call: shadow.gen_password
  args: [s3cret, pepper]
  returns: $6$pepper$3bB4coFUHuAiGWfmL5mMzIauhrqm.atVnBli6RlAM42CD8ZVtnfehNntWcM0B2SQDMuCExFdqT84oZk9oEOAv/
- {call: shadow.gen_password, args: [s3cret], kwargs: {algorithm: md5}, error: ...use sha512 or sha256}
- call: shadow.info
  args: [alice]
  returns: {name: alice, passwd: $6$salt$digest, lstchg: 19500, min: 0, max: 90, warn: 7, inact: -1, expire: -1}
- {call: shadow.list_users, returns: [alice, root]}
- {call: shadow.lock_password, args: [alice], returns: true, runs: [usermod -L -- alice]}
- {call: shadow.lock_password, args: [root], returns: true}
- {call: shadow.set_date, args: [alice, 0], returns: true, runs: [chage -d 0 -- alice]}
- {call: shadow.set_expire, args: [alice, -1], returns: true, runs: [chage -E -1 -- alice]}
- {call: shadow.set_inactdays, args: [alice, 14], returns: true, runs: [chage -I 14 -- alice]}
- {call: shadow.set_maxdays, args: [alice, 180], returns: true, runs: [chage -M 180 -- alice]}
- {call: shadow.set_mindays, args: [alice, 1], returns: true, runs: [chage -m 1 -- alice]}
- call: shadow.set_password
  args: [alice, $6$salt$new]
  returns: true
  runs: [{command: chpasswd -e, stdin: "alice:$6$salt$new\n"}]
- {call: shadow.set_password, args: [alice, "x\nroot:x"], returns: false}
- {call: shadow.set_warndays, args: [alice, 10], returns: true, runs: [chage -W 10 -- alice]}
- {call: shadow.unlock_password, args: [root], returns: true, runs: [usermod -U -- root]}
