given:
  files: {/srv/users: "ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=\nannie:other"}
  commands: {htpasswd -ins ann: "ann:{SHA}tj9vGhn7EbdIiWOsEW4MX0OI6Fs=\n\n", htpasswd -inB bob: "bob:hash\n\n"}
cases:
- call: webutil.useradd
  args: [/srv/users, bob, secret, B]
  returns: {retcode: 0, "...": "..."}
  files: {/srv/users: "...\nannie:other\nbob:hash\n"}
- call: webutil.useradd
  args: [/srv/users, bob, secret]
  kwargs: {runas: alice}
  returns: {retcode: 0, "...": "..."}
  runs: [{command: htpasswd -i -- /srv/users bob, runas: alice, stdin: "secret\n"}]
- call: webutil.useradd
  args: [/srv/users, "a:b", secret]
  error: "a user's name may not hold a colon or a line break"
- call: webutil.userdel
  args: [/srv/users, ann]
  returns: [Deleting password for user ann]
  files: {/srv/users: "annie:other"}
- {call: webutil.verify, args: [/srv/users, ann, secret], returns: true}
- {call: webutil.verify, args: [/srv/users, ann, wrong], returns: false}
- state: webutil.user_exists
  args: {name: ann, password: rotated, htpasswd_file: /srv/users, options: s, update: true}
  changes: {ann: true}
  comment: Updating password for user ann
  files: {/srv/users: "ann:{SHA}...\nannie:other"}
- state: webutil.user_absent
  args: {name: ann, htpasswd_file: /srv/users}
  changes: {ann: true}
  files: {/srv/users: "annie:other"}
