given:
  tree:
    top.sls: ""
    motd: {content: "hello\n", mode: "0640"}
    web/init.sls: ""
    web/site.conf: "port {{ port }}\n"
    web/latest: {link: site.conf}
  files: {/etc/issue: "Debian\n"}
cases:
- {call: cp.cache_dest, args: ["salt://motd"], returns: $MINION/var/cache/salt/minion/files/base/motd}
- call: cp.cache_dir
  args: ["salt://web"]
  kwargs: {include_pat: "*.conf"}
  returns: [$MINION/var/cache/salt/minion/files/base/web/site.conf]
- call: cp.cache_file
  args: ["salt://motd"]
  returns: $MINION/var/cache/salt/minion/files/base/motd
  files: {$MINION/var/cache/salt/minion/files/base/motd: "hello\n"}
- {call: cp.cache_file, args: ["salt://nothing"], returns: false}
- {call: cp.cache_files, args: ["salt://motd,salt://nothing"], returns: [$MINION/var/cache/salt/minion/files/base/motd, false]}
- call: cp.cache_local_file
  args: [/etc/issue]
  returns: $MINION/var/cache/salt/minion/localfiles/etc/issue
  files: {$MINION/var/cache/salt/minion/localfiles/etc/issue: "Debian\n"}
- {call: cp.cache_master, returns: [.../base/motd, .../base/top.sls, ..., .../base/web/site.conf]}
- {call: cp.envs, returns: [base]}
- call: cp.get_dir
  args: ["salt://web", /srv]
  returns: [/srv/web/init.sls, /srv/web/latest, /srv/web/site.conf]
  files: {/srv/web/init.sls: "", /srv/web/latest: "port {{ port }}\n", /srv/web/site.conf: "port {{ port }}\n"}
- {call: cp.get_file, args: ["salt://motd", /etc/motd], returns: /etc/motd, files: {/etc/motd: "hello\n"}}
- {call: cp.get_file, args: ["salt://motd", /srv/new/motd], returns: false}
- call: cp.get_file
  args: ["salt://motd", "/srv/{{ grains.id }}/"]
  kwargs: {makedirs: true, template: jinja}
  returns: /srv/web1/motd
  files: {/srv/web1/motd: "hello\n"}
- {call: cp.get_file, args: ["salt://nothing", /etc/motd], returns: ""}
- {call: cp.get_file_str, args: ["salt://motd"], returns: "hello\n"}
- call: cp.get_template
  args: ["salt://web/site.conf", /etc/site.conf]
  kwargs: {port: 80}
  returns: /etc/site.conf
  files: {/etc/site.conf: "port 80\n"}
- call: cp.get_url
  args: [$SERVER/notes.txt, /srv/notes.txt]
  given: {http: {/notes.txt: "notes\n"}}
  returns: /srv/notes.txt
  files: {/srv/notes.txt: "notes\n"}
  requests: [GET /notes.txt]
- {call: cp.get_url, args: [$SERVER/gone, /srv/gone], given: {http: {/: ""}}, error: ...404...}
- call: cp.hash_file
  args: ["salt://motd"]
  returns: {hash_type: sha256, hsum: 5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03}
- call: cp.is_cached
  args: ["salt://motd"]
  given: {files: {$MINION/var/cache/salt/minion/files/base/motd: hello}}
  returns: $MINION/var/cache/salt/minion/files/base/motd
- {call: cp.is_cached, args: ["salt://motd"], returns: ""}
- {call: cp.list_master, kwargs: {prefix: web}, returns: [web/init.sls, web/latest, web/site.conf]}
- {call: cp.list_master_dirs, returns: [web]}
- {call: cp.list_master_symlinks, returns: {web/latest: site.conf}}
- call: cp.list_minion
  given: {files: {$MINION/var/cache/salt/minion/files/base/motd: hello}}
  returns: [$MINION/var/cache/salt/minion/files/base/motd]
- {call: cp.list_states, returns: [top, web]}
- call: cp.push
  args: [/etc/issue]
  given: {master: {_file_recv: true}}
  returns: true
  sends: [{_file_recv: {path: [etc, issue], size: 7, loc: 0, data: "Debian\n"}}]
- {call: cp.push, args: [/etc/issue], kwargs: {remove_source: true}, given: {master: {_file_recv: false}}, returns: false}
- call: cp.push_dir
  args: [/var/log/app]
  kwargs: {glob: "*.log"}
  given: {master: {_file_recv: true}, files: {/var/log/app/a.log: a, /var/log/app/b.gz: b}}
  returns: true
  sends: [{_file_recv: {path: [var, log, app, a.log], size: 1, loc: 0, data: a}}]
- {call: cp.recv, args: [{/root/notes: hello}, /srv], returns: {/srv/notes: true}, files: {/srv/notes: hello}}
- {call: cp.recv, args: [{/root/notes: hello}, /no/where], returns: Destination unavailable, retcode: 1}
- call: cp.recv_chunked
  args: [/srv/notes, aGVsbG8=]
  kwargs: {compressed: false, mode: 384}
  returns: true
  files: {/srv/notes: {content: hello, mode: "0600"}}
- call: cp.recv_chunked
  args: [/etc/issue, aGVsbG8=]
  kwargs: {compressed: false, append: true}
  returns: true
  files: {/etc/issue: "Debian\nhello"}
- {call: cp.stat_file, args: ["salt://motd"], returns: "0640"}
