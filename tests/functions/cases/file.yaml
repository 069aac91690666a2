# The states. The execution functions are in file-functions.yaml.
given:
  files:
    /etc/app.conf: "port=80\n#debug=1\nworkers=2\n"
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
- state: file.managed
  args: {name: /etc/sudoers, contents: nonsense, check_cmd: visudo -cf}
  given: {commands: {visudo -cf ...: {status: 1, stdout: syntax error}}}
  predicts: {result: null}
  result: false
  comment: "check_cmd execution failed\nsyntax error"
  runs: [visudo -cf ...]
- state: file.managed
  args: {name: /etc/app.conf, attrs: i}
  given:
    commands:
      lsattr -d -- /etc/app.conf: "--------------e------- /etc/app.conf\n"
      chattr +i /etc/app.conf: {then: {commands: {lsattr -d -- /etc/app.conf: "----i---------e------- /etc/app.conf\n"}}}
  changes: {attrs: {old: e, new: i}}
  runs: [chattr +i /etc/app.conf]
- state: file.managed
  args: {name: /srv/missing/notes, contents: Hello}
  result: false
  comment: "Parent directory not present: /srv/missing..."

- state: file.absent
  args: {name: /srv/old}
  given: {files: {/srv/old/index.html: Old}}
  changes: {removed: /srv/old}
  files: {/srv/old: null}
- state: file.absent
  args: {name: /srv/..}
  result: false
  comment: Refusing to make "/" absent

- state: file.accumulated
  args: {name: allowed, filename: /etc/app.conf, text: allow=10.0.0.7, require_in: [{file: /etc/app.conf}]}
  with:
    /etc/app.conf: {file: [blockreplace, {append_if_not_found: true}, {backup: false}]}
  files:
    /etc/app.conf: "port=80\n#debug=1\nworkers=2\n#-- start managed zone --\nallow=10.0.0.7\n#-- end managed zone --\n"

- state: file.append
  args: {name: /etc/app.conf, text: [workers=2, timeout=30]}
  changes: {diff: ...+timeout=30}
  files: {/etc/app.conf: "port=80\n#debug=1\nworkers=2\ntimeout=30\n"}

- state: file.prepend
  args: {name: /etc/app.conf, text: "# Managed by Salt"}
  changes: {diff: "...+# Managed by Salt\n..."}
  files: {/etc/app.conf: "# Managed by Salt\nport=80\n#debug=1\nworkers=2\n"}

- state: file.blockreplace
  args: {name: /etc/profile, marker_start: "# BEGIN proxy", marker_end: "# END proxy", content: export no_proxy=localhost}
  given: {files: {/etc/profile: "umask 022\n# BEGIN proxy\nold\n# END proxy\n"}}
  changes: {diff: "...-old\n+export no_proxy=localhost\n..."}
  files:
    /etc/profile: "umask 022\n# BEGIN proxy\nexport no_proxy=localhost\n# END proxy\n"
    /etc/profile.bak: "umask 022\n# BEGIN proxy\nold\n# END proxy\n"

- state: file.cached
  args: {name: $SERVER/hello.txt, source_hash: sha256=66a045b452102c59d840ec097d59d9467e13a3f34f6494e539ffd32c1bb35f18}
  given: {http: {/hello.txt: "Hello\n"}}
  changes: {hash: {old: null, new: 66a045b452102c59d840ec097d59d9467e13a3f34f6494e539ffd32c1bb35f18}}
  requests: [GET /hello.txt]

- state: file.not_cached
  args: {name: $SERVER/hello.txt}
  given: {http: {}}
  comment: ...is not cached
- state: file.not_cached
  args: {name: $SERVER/hello.txt, require: [{file: fetch}]}
  with:
    fetch: {file: [cached, {name: $SERVER/hello.txt}, {skip_verify: true}]}
  given: {http: {/hello.txt: "Hello\n"}}
  predicts: {result: true}
  changes: {deleted: true}
  settles: false

- state: file.comment
  args: {name: /etc/app.conf, regex: ^workers, backup: false}
  changes: {diff: "...-workers=2\n+#workers=2\n"}
  files: {/etc/app.conf: "port=80\n#debug=1\n#workers=2\n"}
- state: file.comment
  args: {name: /etc/app.conf, regex: ^threads}
  result: false
  comment: ...Pattern not found

- state: file.uncomment
  args: {name: /etc/app.conf, regex: debug, backup: false}
  changes: {diff: "...-#debug=1\n+debug=1\n..."}
  files: {/etc/app.conf: "port=80\ndebug=1\nworkers=2\n"}

- state: file.copy
  args: {name: /etc/app.conf.orig, source: /etc/app.conf}
  changes: {/etc/app.conf.orig: /etc/app.conf}
  files: {/etc/app.conf.orig: "port=80\n#debug=1\nworkers=2\n"}

- state: file.decode
  args: {name: /srv/hello.txt, encoded_data: SGVsbG8K}
  changes: {old: null, new: 09f7e02f1290be211da707a266f153b3}
  files: {/srv/hello.txt: "Hello\n"}

- state: file.directory
  args: {name: /srv/www/site, user: www-data, group: www-data, mode: "0750", makedirs: true}
  changes: {/srv/www/site: {directory: new}}
  files: {/srv/www/site: {directory: true, uid: 33, gid: 33, mode: "0750"}}
- state: file.directory
  args: {name: /srv/www, user: www-data, recurse: [user], clean: true, exclude_pat: "*.html"}
  given: {files: {/srv/www/index.html: Hello, /srv/www/stray: Old}}
  changes: {user: www-data, removed: [/srv/www/stray], ...: ...}
  files: {/srv/www: {uid: 33}, /srv/www/index.html: {uid: 33}, /srv/www/stray: null}
- state: file.directory
  args: {name: /srv/www/site}
  predicts: {result: false}
  result: false
  changes: {/srv/www/site: {directory: new}}
  comment: "Parent directory not present: /srv/www..."

- state: file.exists
  args: {name: /etc/app.conf}
- state: file.exists
  args: {name: /etc/nologin}
  result: false

- state: file.missing
  args: {name: /etc/nologin}
- state: file.missing
  args: {name: /etc/app.conf}
  result: false

- state: file.hardlink
  args: {name: /srv/app.conf, target: /etc/app.conf}
  changes: {new: /srv/app.conf}
  files: {/srv/app.conf: "port=80\n#debug=1\nworkers=2\n"}

- state: file.keyvalue
  args: {name: /etc/app.conf, key_values: {port: "8080", debug: "0"}, uncomment: "#"}
  changes: {diff: "- port=80\n+ port=8080\n- #debug=1\n+ debug=0\n"}
  files: {/etc/app.conf: "port=8080\ndebug=0\nworkers=2\n"}
- state: file.keyvalue
  args: {name: /etc/app.conf, key: threads, value: 4}
  result: false
  comment: Key not found in /etc/app.conf...

- state: file.line
  args: {name: /etc/app.conf, mode: ensure, content: host=0.0.0.0, after: ^port=}
  changes: {diff: "...+host=0.0.0.0\n..."}
  files: {/etc/app.conf: "port=80\nhost=0.0.0.0\n#debug=1\nworkers=2\n"}

- state: file.mknod
  args: {name: /srv/queue, ntype: p, mode: "0660"}
  changes: {new: Fifo pipe /srv/queue created.}
  files: {/srv/queue: {mode: "0660"}}

- state: file.patch
  args: {name: /srv/app, source: "salt://app/port.patch", strip: 1}
  given:
    tree: {app/port.patch: "--- a/conf\n+++ b/conf\n@@ -1 +1 @@\n-80\n+8080\n"}
    files: {/srv/app/conf: "80\n"}
    commands:
      patch --forward -p1 --dry-run -i ...: "checking file conf\n"
      patch --forward -p1 -i ...:
        stdout: "patching file conf\n"
        then:
          files: {/srv/app/conf: "8080\n"}
          commands: {patch --forward -p1 --dry-run -i ...: 1, patch --forward -p1 --dry-run --reverse ...: 0}
  changes: {retcode: 0, stdout: patching file conf, ...: ...}
  runs: [patch --forward -p1 -i ... -d /srv/app]
- state: file.patch
  args: {name: /etc/app.conf, source: "salt://app/port.patch", reject_file: /tmp/port.rej}
  given:
    tree: {app/port.patch: "@@ -1 +1 @@\n-port=79\n+port=8080\n"}
    commands: {patch ...: {status: 1, stdout: Hunk 1 FAILED}}
  result: false
  comment: Patch would not apply cleanly...Hunk 1 FAILED...
  runs: [patch --forward --output=/dev/null --reject-file=/tmp/port.rej ...]

- state: file.pruned
  args: {name: /srv/uploads, ignore_errors: true}
  given: {files: {/srv/uploads/empty: {directory: true}, /srv/uploads/full/photo: JPEG}}
  changes: {deleted: [/srv/uploads/empty]}
  files: {/srv/uploads/empty: null}

- state: file.recurse
  args: {name: /srv/www, source: "salt://site", clean: true}
  given:
    tree: {site/index.html: "Hello\n", site/css/main.css: "p {}\n"}
    files: {/srv/www/stray: Old}
  changes: {/srv/www/index.html: ..., /srv/www/css: ..., /srv/www/css/main.css: ..., removed: [/srv/www/stray]}
  files: {/srv/www/index.html: "Hello\n", /srv/www/css/main.css: "p {}\n", /srv/www/stray: null}

- state: file.rename
  args: {name: /etc/app/main.conf, source: /etc/app.conf, makedirs: true}
  changes: {/etc/app/main.conf: /etc/app.conf}
  files: {/etc/app.conf: null, /etc/app/main.conf: "port=80\n#debug=1\nworkers=2\n"}

- state: file.replace
  args: {name: /etc/app.conf, pattern: ^port=.*, repl: port=8080}
  changes: {diff: "...-port=80\n+port=8080\n..."}
  files: {/etc/app.conf: "port=8080\n#debug=1\nworkers=2\n", /etc/app.conf.bak: "port=80\n#debug=1\nworkers=2\n"}

- state: file.retention_schedule
  args: {name: /srv/backups, strptime_format: db-%Y%m%d.sql, retain: {most_recent: 1, first_of_month: 1}}
  given:
    files: {/srv/backups/db-20240301.sql: "", /srv/backups/db-20240302.sql: "", /srv/backups/db-20240303.sql: ""}
  changes: {retained: [db-20240303.sql, db-20240301.sql], deleted: [db-20240302.sql], ignored: ["..", "."]}
  files: {/srv/backups/db-20240302.sql: null}

- state: file.serialize
  args: {name: /etc/app.json, serializer: json, dataset: {port: 8080}}
  changes: {diff: New file}
  files: {/etc/app.json: "{\n  \"port\": 8080\n}\n"}
- state: file.serialize
  args: {name: /etc/app.yaml, dataset: {port: 8080}, merge_if_exists: true}
  given: {files: {/etc/app.yaml: "# Ours\nport: 80\nversion: 1.10\n"}}
  changes: {diff: {port: {old: 80, new: 8080}}}
  files: {/etc/app.yaml: "# Ours\nport: 8080\nversion: 1.10\n"}

- state: file.symlink
  args: {name: /srv/current, target: releases/2}
  given: {files: {/srv/current: {link: releases/1}}}
  changes: {new: /srv/current}
  files: {/srv/current: {link: releases/2}}
- state: file.symlink
  args: {name: /etc/app.conf, target: /srv/app.conf}
  result: false
  comment: File exists where the symlink /etc/app.conf should be...

- state: file.tidied
  args: {name: /var/log/app, age: 30, time_comparison: mtime, matches: ['.*\.log']}
  given:
    files:
      /var/log/app/old.log: {modified: 1000000000}
      /var/log/app/old.txt: {modified: 1000000000}
      /var/log/app/new.log: ""
  changes: {removed: [/var/log/app/old.log]}
  files: {/var/log/app/old.log: null}

- state: file.touch
  args: {name: /srv/ready, mtime: 1700000000}
  changes: {new: /srv/ready}
  files: {/srv/ready: ""}
