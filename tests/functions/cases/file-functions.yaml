given:
  files:
    /etc/app.conf: "port=80\n#debug=1\n"
    /srv/hello.txt: {content: "Hello\n", uid: 1000, gid: 33, mode: "0640", modified: 1700000000}
    /srv/latest: {link: hello.txt}
cases:
# Paths as text
- {call: file.basename, args: [/etc/ssh/sshd_config], returns: sshd_config}
- {call: file.dirname, args: [/etc/ssh/sshd_config], returns: /etc/ssh}
- {call: file.dirname, args: [/etc], returns: /}
- {call: file.join, args: [/etc, ssh, sshd_config], returns: /etc/ssh/sshd_config}
- {call: file.normpath, args: [/etc/ssh/../hosts], returns: /etc/hosts}
- {call: file.pardir, returns: ".."}

# What is at a path
- {call: file.access, args: [/etc/app.conf, r], returns: true}
- {call: file.access, args: [/etc/app.conf, x], returns: false}
- {call: file.directory_exists, args: [/srv], returns: true}
- {call: file.directory_exists, args: [/etc/app.conf], returns: false}
- {call: file.file_exists, args: [/etc/app.conf], returns: true}
- {call: file.file_exists, args: [/srv], returns: false}
- {call: file.path_exists_glob, args: [/etc/*.conf], returns: true}
- {call: file.path_exists_glob, args: [/etc/*.ini], returns: false}
- {call: file.is_link, args: [/srv/latest], returns: true}
- {call: file.is_hardlink, args: [/srv/hello.txt], returns: false}
- {call: file.is_blkdev, args: [/srv/hello.txt], returns: false}
- {call: file.is_chrdev, args: [/srv/hello.txt], returns: false}
- {call: file.is_fifo, args: [/srv/hello.txt], returns: false}
- {call: file.get_devmm, args: [/srv/hello.txt], returns: [0, 0]}
- {call: file.readdir, args: [/srv], returns: [".", "..", hello.txt, latest]}
- {call: file.readlink, args: [/srv/latest], returns: hello.txt}
- {call: file.readlink, args: [/srv/latest, true], returns: /srv/hello.txt}
- {call: file.diskusage, args: [/srv], returns: 6}
- {call: file.find, args: [/etc], kwargs: {name: "*.conf", type: f}, returns: [/etc/app.conf]}
- {call: file.find, args: [/srv], kwargs: {name: "*.txt", print: "name,size"}, returns: [[hello.txt, 6]]}
- {call: file.find, args: [/etc, delete], kwargs: {name: "*.conf"}, returns: [/etc/app.conf], files: {/etc/app.conf: null}}
- call: file.stats
  args: [/srv/latest]
  returns: {type: file, user: alice, group: www-data, mode: "0640", size: 6, target: /srv/hello.txt, ...: ...}
- {call: file.stats, args: [/srv/missing], error: "Path not found: /srv/missing"}
- {call: file.lstat, args: [/srv/hello.txt], returns: {st_mode: 33184, st_size: 6, st_uid: 1000, st_mtime: 1700000000.0, ...: ...}}
- {call: file.statvfs, args: [/srv], returns: {f_bsize: 4096, f_blocks: 2621440, f_bfree: 1048576, ...: ...}}
- call: file.lsattr
  args: [/etc/app.conf]
  given: {commands: {lsattr -d -- /etc/app.conf: "----i---------e------- /etc/app.conf\n"}}
  returns: {/etc/app.conf: [i, e]}
- call: file.get_selinux_context
  args: [/etc/app.conf]
  given: {commands: {stat -c %C -- /etc/app.conf: "system_u:object_r:etc_t:s0\n"}}
  returns: system_u:object_r:etc_t:s0

# Owners and modes
- {call: file.get_mode, args: [/srv/hello.txt], returns: "0640"}
- {call: file.get_uid, args: [/srv/hello.txt], returns: 1000}
- {call: file.get_uid, args: [/srv/latest, false], returns: 0}
- {call: file.get_gid, args: [/srv/hello.txt], returns: 33}
- {call: file.get_user, args: [/srv/hello.txt], returns: alice}
- {call: file.get_group, args: [/srv/hello.txt], returns: www-data}
- {call: file.uid_to_user, args: [1000], returns: alice}
- {call: file.uid_to_user, args: [4242], returns: 4242}
- {call: file.gid_to_group, args: [27], returns: sudo}
- {call: file.user_to_uid, args: [alice], returns: 1000}
- {call: file.user_to_uid, args: [nobody], returns: ""}
- {call: file.group_to_gid, args: [sudo], returns: 27}
- {call: file.set_mode, args: [/etc/app.conf, "0600"], returns: "0600", files: {/etc/app.conf: {mode: "0600"}}}
- {call: file.chown, args: [/etc/app.conf, alice, sudo], returns: null, files: {/etc/app.conf: {uid: 1000, gid: 27}}}
- {call: file.chgrp, args: [/srv/latest, sudo], returns: null, files: {/srv/hello.txt: {uid: 1000, gid: 27}}}
- {call: file.lchown, args: [/srv/latest, alice, sudo], returns: null, files: {/srv/latest: {uid: 1000, gid: 27}}}
- {call: file.chattr, args: [/etc/app.conf], kwargs: {operator: add, attributes: i}, returns: true, runs: [chattr +i -- /etc/app.conf]}

# Reading
- {call: file.read, args: [/srv/hello.txt], returns: "Hello\n"}
- {call: file.seek_read, args: [/srv/hello.txt, 3, 1], returns: !!binary ZWxs}
- {call: file.contains, args: [/etc/app.conf, port=80], returns: true}
- {call: file.contains, args: [/etc/missing, port=80], returns: false}
- {call: file.contains_glob, args: [/etc/app.conf, "*debug*"], returns: true}
- {call: file.contains_regex, args: [/etc/app.conf, ^debug], kwargs: {lchar: "#"}, returns: true}
- {call: file.contains_regex, args: [/etc/app.conf, ^debug], returns: false}
- {call: file.search, args: [/etc/app.conf, '^port=\d+$'], returns: true}
- call: file.grep
  args: [/etc/app.conf, port]
  given: {commands: {grep -e port -- /etc/app.conf: "port=80\n"}}
  returns: {retcode: 0, stdout: port=80, ...: ...}
- {call: file.get_hash, args: [/srv/hello.txt], returns: 66a045b452102c59d840ec097d59d9467e13a3f34f6494e539ffd32c1bb35f18}
- {call: file.get_sum, args: [/srv/hello.txt, md5], returns: 09f7e02f1290be211da707a266f153b3}
- {call: file.get_sum, args: [/srv/missing], returns: File not found}
- {call: file.check_hash, args: [/srv/hello.txt, "md5:09f7e02f1290be211da707a266f153b3"], returns: true}
- {call: file.check_hash, args: [/etc/app.conf, "md5:09f7e02f1290be211da707a266f153b3"], returns: false}
- call: file.get_source_sum
  kwargs: {source: $SERVER/hello.txt, source_hash: $SERVER/MD5SUMS}
  given: {http: {/MD5SUMS: "00000000000000000000000000000000  other.txt\n09f7e02f1290be211da707a266f153b3  hello.txt\n"}}
  returns: {hash_type: md5, hsum: 09f7e02f1290be211da707a266f153b3}
- call: file.source_list
  args: [["salt://motd.web1", "salt://motd"], "", base]
  given: {tree: {motd: Welcome}}
  returns: ["salt://motd", ""]
- call: file.get_diff
  args: [/srv/hello.txt, "salt://hello.txt"]
  given: {tree: {hello.txt: "Goodbye\n"}}
  returns: "--- /srv/hello.txt...-Hello\n+Goodbye\n"
- call: file.apply_template_on_contents
  args: ["port={{ port }}", jinja]
  kwargs: {context: {port: 8080}}
  returns: port=8080

# Editing
- call: file.append
  args: [/srv/hello.txt, Goodbye]
  returns: Wrote 1 lines to "/srv/hello.txt"
  files: {/srv/hello.txt: {content: "Hello\nGoodbye\n", uid: 1000, mode: "0640"}}
- call: file.prepend
  args: [/srv/hello.txt, Dear Alice]
  returns: Prepended 1 lines to "/srv/hello.txt"
  files: {/srv/hello.txt: "Dear Alice\nHello\n"}
- call: file.write
  args: [/etc/motd, Welcome, Be careful]
  returns: Wrote 2 lines to "/etc/motd"
  files: {/etc/motd: "Welcome\nBe careful\n"}
- call: file.blockreplace
  args: [/etc/app.conf, "# BEGIN", "# END", workers=2]
  kwargs: {append_if_not_found: true, append_newline: true, backup: false}
  returns: "...+# BEGIN\n+workers=2\n+# END\n"
  files: {/etc/app.conf: "port=80\n#debug=1\n# BEGIN\nworkers=2\n# END\n"}
- call: file.comment
  args: [/etc/app.conf, ^port]
  returns: "...-port=80\n+#port=80\n"
  files: {/etc/app.conf: "#port=80\n#debug=1\n", /etc/app.conf.bak: "port=80\n#debug=1\n"}
- call: file.uncomment
  args: [/etc/app.conf, debug]
  returns: "...-#debug=1\n+debug=1\n"
  files: {/etc/app.conf: "port=80\ndebug=1\n", /etc/app.conf.bak: "port=80\n#debug=1\n"}
- call: file.comment_line
  args: [/etc/app.conf, ^port]
  kwargs: {char: ;, backup: false}
  returns: "...-port=80\n+;port=80\n"
  files: {/etc/app.conf: ";port=80\n#debug=1\n"}
- call: file.line
  args: [/etc/app.conf]
  kwargs: {match: debug, mode: delete}
  returns: "...-#debug=1\n"
  files: {/etc/app.conf: "port=80\n"}
- call: file.replace
  args: [/etc/app.conf]
  kwargs: {pattern: '^port=\d+', repl: port=8080, backup: false}
  returns: "...-port=80\n+port=8080\n..."
  files: {/etc/app.conf: "port=8080\n#debug=1\n"}
- {call: file.replace, args: [/etc/app.conf, "80", "81"], kwargs: {dry_run: true}, returns: ...+port=81...}
- call: file.patch
  args: [/etc/app.conf, /srv/port.patch]
  given: {commands: {patch ...: "patching file /etc/app.conf\n"}}
  returns: {retcode: 0, stdout: patching file /etc/app.conf, ...: ...}
  runs: [patch --forward -i /srv/port.patch --reject-file=- -- /etc/app.conf]
- {call: file.truncate, args: [/srv/hello.txt, 4], returns: null, files: {/srv/hello.txt: Hell}}

# Making, moving and removing
- {call: file.touch, args: [/srv/ready], returns: true, files: {/srv/ready: ""}}
- {call: file.mkdir, args: [/srv/www, www-data], returns: true, files: {/srv/www: {directory: true, uid: 33}}}
- {call: file.makedirs, args: [/srv/www/site/index.html], returns: null, files: {/srv/www/site: {directory: true}}}
- call: file.makedirs_perms
  args: [/srv/www/site, www-data, www-data, "0750"]
  returns: null
  files: {/srv/www: {uid: 33, mode: "0750"}, /srv/www/site: {uid: 33, gid: 33, mode: "0750"}}
- call: file.mknod
  args: [/srv/queue, p]
  returns: {name: /srv/queue, result: true, comment: "", changes: {new: Fifo pipe /srv/queue created.}}
  files: {/srv/queue: {mode: "0600"}}
- {call: file.link, args: [/srv/hello.txt, /srv/greeting], returns: true, files: {/srv/greeting: {content: "Hello\n", uid: 1000}}}
- {call: file.symlink, args: [/etc/app.conf, /srv/app.conf], returns: true, files: {/srv/app.conf: {link: /etc/app.conf}}}
- {call: file.symlink, args: [/etc/app.conf, /srv/hello.txt], error: ...it exists}
- {call: file.copy, args: [/srv/hello.txt, /tmp/hello.txt], returns: true, files: {/tmp/hello.txt: {content: "Hello\n", uid: 1000, mode: "0640"}}}
- {call: file.rename, args: [/srv/hello.txt, /srv/hi.txt], returns: true, files: {/srv/hello.txt: null, /srv/hi.txt: "Hello\n"}}
- call: file.move
  args: [/srv/hello.txt, /tmp]
  returns: {result: true, comment: "'/srv/hello.txt' moved to '/tmp'"}
  files: {/srv/hello.txt: null, /tmp/hello.txt: "Hello\n"}
- {call: file.remove, args: [/srv/hello.txt], returns: true, files: {/srv/hello.txt: null}}
- {call: file.remove, args: [/srv/missing], returns: false}
- {call: file.rmdir, args: [/srv/empty], given: {files: {/srv/empty: {directory: true}}}, returns: true, files: {/srv/empty: null}}
- {call: file.rmdir, args: [/srv], returns: false}

# Backups
- call: file.list_backups
  args: [/etc/app.conf]
  given: &backup
    opts: {cachedir: $MINION/cache}
    files: {"$MINION/cache/file_backup/etc/app.conf_Fri_Mar_01_10:00:00_000000_2024": "port=79\n"}
  returns: {0: {Backup Time: "Fri Mar 01 2024 10:00:00.000000", Size: 8, Location: ...}}
- call: file.restore_backup
  args: [/etc/app.conf, 0]
  given: *backup
  returns: {result: true, comment: Successfully restored ... to /etc/app.conf}
  files: {/etc/app.conf: "port=79\n"}
- call: file.delete_backup
  args: [/etc/app.conf, 0]
  given: *backup
  returns: {result: true, comment: Successfully removed ...}
  files: {"$MINION/cache/file_backup/etc/app.conf_Fri_Mar_01_10:00:00_000000_2024": null}
- call: file.remove_backup
  args: [/etc/app.conf, 0]
  given: *backup
  returns: {result: true, comment: Successfully removed ...}
- {call: file.delete_backup, args: [/etc/app.conf, 0], returns: {result: false, comment: ...does not exist...}}
- {call: file.mknod_chrdev, args: [/srv/null, 1, 3], returns: {result: true, "...": "..."}, files: {/srv/null: {mode: "0660"}}}
- {call: file.mknod_blkdev, args: [/srv/disk, 8, 0], returns: {result: true, "...": "..."}, files: {/srv/disk: {mode: "0660"}}}
- {call: file.mknod_fifo, args: [/srv/queue], kwargs: {mode: "0600"}, returns: {result: true, "...": "..."}, files: {/srv/queue: {mode: "0600"}}}
- call: file.sed
  args: [/etc/app.conf, "80", /8080]
  kwargs: {limit: "^port"}
  given: {files: {/etc/app.conf: "port=80\n"}}
  returns: {retcode: 0, "...": "..."}
  runs: ["sed -i.bak -r -e '/^port/ s/80/\\/8080/g' /etc/app.conf"]
- call: file.sed_contains
  args: [/etc/app.conf, port]
  given: {files: {/etc/app.conf: "port=80\n"}, commands: {"sed -n -r -e s/port/$/pg /etc/app.conf": "$=80\n"}}
  returns: true
- call: file.seek_write
  args: [/etc/app.conf, "81", 5]
  given: {files: {/etc/app.conf: "port=80\n"}}
  returns: 2
  runs: [{command: dd of=/etc/app.conf seek=5 ..., stdin: "81"}]
- {call: file.restorecon, args: [/srv, true], returns: true, runs: [restorecon -FR /srv]}
- call: file.set_selinux_context
  args: [/srv]
  kwargs: {type: httpd_sys_content_t}
  given: {commands: {"stat -c %C -- /srv": "u:r:httpd_sys_content_t:s0\n"}}
  returns: "u:r:httpd_sys_content_t:s0"
  runs: [chcon -t httpd_sys_content_t /srv]
- call: file.open_files
  given: {files: {/etc/app.conf: "", /proc/7/fd/3: {link: /etc/app.conf}, /proc/7/fd/4: {link: "socket:[1]"}}}
  returns: {/etc/app.conf: [7]}
- {call: file.list_backup, args: [/etc/app.conf], returns: {}}
