given:
  tree: {keys/bob.pub: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd bob\n", keys/alice.pub: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7 laptop\n"}
  files:
    /home/alice/.ssh/authorized_keys: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7 laptop\n"
    /etc/ssh/ssh_known_hosts: "db1 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7\n"
    /etc/ssh/ssh_host_ed25519_key: "Private\n"
    /etc/ssh/ssh_host_ed25519_key.pub: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd\n"
  commands:
    ssh-keyscan ... -- git.example.com: "git.example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd\n"
cases:
- {call: ssh.auth_keys, args: [alice], returns: {AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7: {enc: ssh-ed25519, comment: laptop, options: [], fingerprint: "b6:23:21:32:74:4f:ae:5b:e4:43:97:2c:d0:92:8a:91:fb:39:8d:58:74:cf:46:0e:df:4f:08:c1:93:13:9e:d5"}}}
- {call: ssh.check_key, args: [alice, AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7, ssh-ed25519, laptop], returns: exists}
- {call: ssh.check_key, args: [alice, AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7, ssh-ed25519, desktop], returns: update}
- {call: ssh.check_key_file, args: [alice, "salt://keys/bob.pub"], returns: {AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd: add}}
- call: ssh.set_auth_key
  args: [alice, AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd, ssh-ed25519, bob]
  returns: new
  files: &both {/home/alice/.ssh/authorized_keys: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7 laptop\nssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd bob\n"}
- {call: ssh.set_auth_key_from_file, args: [alice, "salt://keys/bob.pub"], returns: new, files: *both}
- {call: ssh.rm_auth_key, args: [alice, AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7], returns: Key removed, files: &none {/home/alice/.ssh/authorized_keys: ""}}
- {call: ssh.rm_auth_key_from_file, args: [alice, "salt://keys/alice.pub"], returns: Key removed, files: *none}
- {call: ssh.host_keys, kwargs: {private: false}, returns: {ed25519.pub: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd}}
- call: ssh.get_known_host_entries
  kwargs: {hostname: db1}
  returns: &db1 [{hostname: db1, enc: ssh-ed25519, key: AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7, fingerprint: "b6:23:21:32:74:4f:ae:5b:e4:43:97:2c:d0:92:8a:91:fb:39:8d:58:74:cf:46:0e:df:4f:08:c1:93:13:9e:d5"}]
- {call: ssh.recv_known_host_entries, args: [git.example.com], returns: [{enc: ssh-ed25519, key: AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd, ...: ...}]}
- {call: ssh.check_known_host, kwargs: {hostname: db1, key: AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7}, returns: exists}
- {call: ssh.check_known_host, kwargs: {hostname: db1, key: AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd}, returns: update}
- call: ssh.set_known_host
  kwargs: {hostname: git.example.com, hash_known_hosts: false}
  returns: {status: updated, old: null, new: [{key: AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd, ...: ...}]}
  files: &known {/etc/ssh/ssh_known_hosts: "db1 ...\ngit.example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd\n"}
- {call: ssh.rm_known_host, kwargs: {hostname: db1}, returns: {status: removed, comment: ...}, files: {/etc/ssh/ssh_known_hosts: ""}}
- state: ssh_auth.present
  args: {name: AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd, user: alice, enc: ssh-ed25519, comment: bob}
  changes: {AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd: New}
  files: *both
- state: ssh_auth.present
  args: {name: bob, user: root, source: "salt://keys/bob.pub", options: [no-pty]}
  changes: {bob: New}
  files: {/root/.ssh: {mode: "0700"}, /root/.ssh/authorized_keys: {content: "no-pty ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd bob\n", mode: "0600"}}
- state: ssh_auth.absent
  args: {name: AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7, user: alice}
  changes: {AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7: Removed}
  files: *none
- state: ssh_auth.manage
  args: {user: alice, ssh_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd bob]}
  changes: {AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K+sIxs5oj3E2nhu/4FHxOcrmAd4Wv7ki7: Key removed, AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd: New}
  files: {/home/alice/.ssh/authorized_keys: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd bob\n"}
- state: ssh_known_hosts.present
  args: {name: git.example.com, fingerprint: "12:7d:c3:59:29:7d:28:43:cd:29:4c:19:a6:c7:54:8a:b9:d9:d8:ee:40:11:15:e2:0a:e4:e2:8e:24:18:04:d9", hash_known_hosts: false}
  changes: {old: null, new: [{key: AAAAC3NzaC1lZDI1NTE5AAAAID4j6BYAOVlKM4lPZWThsTSLvXoAiNQsSstz7q7VnACd, ...: ...}]}
  files: *known
- state: ssh_known_hosts.present
  args: {name: git.example.com, fingerprint: "b6:23:21:32:74:4f:ae:5b:e4:43:97:2c:d0:92:8a:91:fb:39:8d:58:74:cf:46:0e:df:4f:08:c1:93:13:9e:d5"}
  result: false
  comment: ...none of their fingerprints match...
- state: ssh_known_hosts.absent
  args: {name: db1}
  changes: {old: *db1, new: null}
  files: {/etc/ssh/ssh_known_hosts: ""}
