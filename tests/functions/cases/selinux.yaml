given:
  files:
    /sys/fs/selinux/enforce: "0"
    /etc/selinux/config: "# The mode\nSELINUX=permissive\nSELINUXTYPE=targeted\n"
    /srv/site.cil: (type site_t)
  commands:
    semanage boolean --list: "SELinux boolean  State  Default Description\n\nhttpd_can_sendmail  (off  ,  off)  Allow httpd to send mail\n"
    semanage port --list: "SELinux Port Type  Proto  Port Number\n\nhttp_port_t  tcp  80, 8008-8009\n"
    semanage fcontext --list: "SELinux fcontext  type  Context\n\n/var/www(/.*)?   all files   system_u:object_r:httpd_sys_content_t:s0 \n"
    semodule --list-modules=full: "100 apache pp\n100 games pp disabled\n"
    restorecon -n ...: "Would relabel /srv from system_u:object_r:etc_t:s0 to system_u:object_r:var_t:s0\n"
    setenforce 1: {then: {files: {/sys/fs/selinux/enforce: "1"}}}
cases:
- {call: selinux.selinux_fs_path, returns: /sys/fs/selinux}
- {call: selinux.getenforce, returns: Permissive}
- {call: selinux.getconfig, returns: Permissive}
- call: selinux.setenforce
  args: [enforcing]
  returns: Enforcing
  runs: [setenforce 1]
  files: &enforcing {/etc/selinux/config: "# The mode\nSELINUX=enforcing\nSELINUXTYPE=targeted\n", /sys/fs/selinux/enforce: "1"}
- {call: selinux.getsebool, args: [httpd_can_sendmail], returns: &mail {State: "off", Default: "off", Description: Allow httpd to send mail}}
- {call: selinux.list_sebool, returns: {httpd_can_sendmail: *mail}}
- {call: selinux.setsebool, args: [httpd_can_sendmail, true], returns: true, runs: [setsebool httpd_can_sendmail=on]}
- {call: selinux.setsebools, args: [{httpd_can_sendmail: 1, ftpd_anon_write: 0}, true], returns: true, runs: [setsebool -P httpd_can_sendmail=on ftpd_anon_write=off]}
- {call: selinux.getsemod, args: [games], returns: {Enabled: false, Version: null}}
- {call: selinux.list_semod, returns: {apache: {Enabled: true, Version: null}, games: ...}}
- {call: selinux.setsemod, args: [games, enabled], returns: true, runs: [semodule --enable=games]}
- {call: selinux.install_semod, args: [/srv/site.cil], returns: true, runs: [semodule --install=/srv/site.cil]}
- {call: selinux.remove_semod, args: [games], returns: true, runs: [semodule --remove=games]}
- {call: selinux.filetype_id_to_string, args: [d], returns: directory}
- call: selinux.fcontext_get_policy
  args: ["/var/www(/.*)?"]
  returns: &www {filespec: "/var/www(/.*)?", filetype: all files, sel_user: system_u, sel_role: object_r, sel_type: httpd_sys_content_t, sel_level: s0}
- {call: selinux.fcontext_add_policy, args: ["/var/www(/.*)?", a, var_t], returns: &ran {retcode: 0, ...: ...}, runs: ["semanage fcontext --modify --type=var_t -- /var/www(/.*)?"]}
- {call: selinux.fcontext_delete_policy, args: [/srv, d], returns: *ran, runs: [semanage fcontext --delete --ftype=d -- /srv]}
- {call: selinux.port_get_policy, args: [tcp/80], returns: &http {sel_type: http_port_t, protocol: tcp, port: "80, 8008-8009"}}
- {call: selinux.port_add_policy, args: [tcp/8080, http_port_t], returns: *ran, runs: [&add semanage port --add --proto=tcp --type=http_port_t 8080]}
- {call: selinux.port_modify_policy, args: [tcp/80, ssh_port_t], returns: *ran, runs: [semanage port --modify --proto=tcp --type=ssh_port_t 80]}
- {call: selinux.port_delete_policy, args: [tcp/80], returns: *ran, runs: [&delete semanage port --delete --proto=tcp 80]}
- {call: selinux.fcontext_policy_is_applied, args: [/srv], returns: Would relabel /srv from...}
- call: selinux.fcontext_apply_policy
  args: [/srv]
  returns: {retcode: 0, changes: &relabelled {/srv: {old: {sel_type: etc_t}, new: {sel_type: var_t}}}, ...: ...}
  runs: [restorecon -F -v -- /srv]
- {state: selinux.mode, args: {name: enforcing}, changes: {old: Permissive, new: Enforcing}, runs: [setenforce 1], files: *enforcing}
- state: selinux.boolean
  args: {name: httpd_can_sendmail, value: true, persist: true}
  given: {commands: {setsebool ...: {then: {commands: {semanage boolean --list: "httpd_can_sendmail (on , on) Mail\n"}}}}}
  changes: {httpd_can_sendmail: {old: ..., new: ...}}
  comment: "The following booleans have been changed: httpd_can_sendmail"
  runs: [setsebool -P httpd_can_sendmail=on]
- {state: selinux.boolean, args: {name: httpd_can_fly, value: true}, result: false, comment: ...Boolean httpd_can_fly is not available...}
- state: selinux.module
  args: {name: games, module_state: enabled}
  given: {commands: {semodule --enable=games: {then: {commands: {semodule --list-modules=full: "100 games pp\n"}}}}}
  changes: {Enabled: {old: false, new: true}}
  runs: [semodule --enable=games]
- state: selinux.module_install
  args: {name: /srv/site.cil}
  given:
    files: {/var/lib/selinux/targeted/active/modules/400/site/cil: (type older_t)}
    commands: {semodule --install=...: {then: {files: &stored {/var/lib/selinux/targeted/active/modules/400/site/cil: (type site_t)}}}}
  changes: {installed: /srv/site.cil}
  runs: [semodule --install=/srv/site.cil]
  files: *stored
- state: selinux.module_remove
  args: {name: games}
  given: {commands: {semodule --remove=games: {then: {commands: {semodule --list-modules=full: ""}}}}}
  changes: {removed: games}
  runs: [semodule --remove=games]
- state: selinux.fcontext_policy_present
  args: {name: "/srv/www(/.*)?", sel_type: httpd_sys_content_t}
  given: {commands: {semanage fcontext --add ...: {then: {commands: {semanage fcontext --list: "/srv/www(/.*)? all files system_u:object_r:httpd_sys_content_t:s0\n"}}}}}
  changes: {old: {}, new: {"/srv/www(/.*)?": {filetype: all files, sel_type: httpd_sys_content_t}}}
  runs: ["semanage fcontext --add --type=httpd_sys_content_t -- /srv/www(/.*)?"]
- state: selinux.fcontext_policy_absent
  args: {name: "/var/www(/.*)?"}
  given: {commands: {semanage fcontext --delete ...: {then: {commands: {semanage fcontext --list: ""}}}}}
  changes: {old: {"/var/www(/.*)?": *www}, new: {}}
  runs: ["semanage fcontext --delete -- /var/www(/.*)?"]
- state: selinux.fcontext_policy_applied
  args: {name: /srv, recursive: true}
  given: {commands: {restorecon -F ...: {then: {commands: {restorecon -n ...: ""}}}}}
  changes: *relabelled
  runs: [restorecon -F -v -R -- /srv]
- state: selinux.port_policy_present
  args: {name: tcp/8080, sel_type: http_port_t}
  given: {commands: {semanage port --add ...: {then: {commands: {semanage port --list: "http_port_t tcp 8080\n"}}}}}
  changes: {old: null, new: {sel_type: http_port_t, protocol: tcp, port: "8080"}}
  runs: [*add]
- state: selinux.port_policy_absent
  args: {name: tcp/80}
  given: {commands: {semanage port --delete ...: {then: {commands: {semanage port --list: ""}}}}}
  changes: {old: *http, new: null}
  runs: [*delete]
