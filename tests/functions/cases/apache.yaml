given:
  files:
    /srv/users: "ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=\n"
    /etc/apache2/mods-available/status.load: ""
    /etc/apache2/mods-available/rewrite.load: ""
    /etc/apache2/mods-enabled/status.load: {link: "../mods-available/status.load"}
    /etc/apache2/sites-available/old.conf: ""
    /etc/apache2/sites-available/shop.conf: ""
    /etc/apache2/sites-enabled/old.conf: {link: "../sites-available/old.conf"}
    /etc/apache2/conf-available/charset.conf: ""
    /etc/apache2/conf-available/security.conf: ""
    /etc/apache2/conf-enabled/charset.conf: {link: "../conf-available/charset.conf"}
cases:
- {call: apache.check_mod_enabled, args: [status], returns: true}
- call: apache.a2enmod
  args: [rewrite]
  returns: {Name: Apache2 Enable Mod, Mod: rewrite, Status: Mod rewrite enabled}
  runs: [a2enmod rewrite]
- call: apache.a2dismod
  args: [status]
  returns: {Name: Apache2 Disable Mod, Mod: status, Status: Mod status disabled}
  runs: [a2dismod status]
- state: apache_module.enabled
  args: {name: rewrite}
  given:
    commands:
      a2enmod rewrite:
        then: {files: {/etc/apache2/mods-enabled/rewrite.load: {link: "../mods-available/rewrite.load"}}}
  changes: {old: null, new: rewrite}
  runs: [a2enmod rewrite]
  files: {/etc/apache2/mods-enabled/rewrite.load: {link: "../mods-available/rewrite.load"}}
- state: apache_module.disabled
  args: {name: status}
  given: {commands: {a2dismod status: {then: {files: {/etc/apache2/mods-enabled/status.load: null}}}}}
  changes: {old: status, new: null}
  runs: [a2dismod status]
  files: {/etc/apache2/mods-enabled/status.load: null}
- {call: apache.check_site_enabled, args: [old], returns: true}
- call: apache.a2ensite
  args: [shop]
  returns: {Name: Apache2 Enable Site, Site: shop, Status: Site shop enabled}
  runs: [a2ensite shop]
- call: apache.a2dissite
  args: [old]
  returns: {Name: Apache2 Disable Site, Site: old, Status: Site old disabled}
  runs: [a2dissite old]
- state: apache_site.enabled
  args: {name: shop}
  given:
    commands:
      a2ensite shop: {then: {files: {/etc/apache2/sites-enabled/shop.conf: {link: "../sites-available/shop.conf"}}}}
  changes: {old: null, new: shop}
  runs: [a2ensite shop]
  files: {/etc/apache2/sites-enabled/shop.conf: {link: "../sites-available/shop.conf"}}
- state: apache_site.disabled
  args: {name: old}
  given: {commands: {a2dissite old: {then: {files: {/etc/apache2/sites-enabled/old.conf: null}}}}}
  changes: {old: old, new: null}
  runs: [a2dissite old]
  files: {/etc/apache2/sites-enabled/old.conf: null}
- {call: apache.check_conf_enabled, args: [charset], returns: true}
- call: apache.a2enconf
  args: [security]
  returns: {Name: Apache2 Enable Conf, Conf: security, Status: Conf security enabled}
  runs: [a2enconf security]
- call: apache.a2disconf
  args: [charset]
  returns: {Name: Apache2 Disable Conf, Conf: charset, Status: Conf charset disabled}
  runs: [a2disconf charset]
- state: apache_conf.enabled
  args: {name: security}
  given:
    commands:
      a2enconf security:
        then: {files: {/etc/apache2/conf-enabled/security.conf: {link: "../conf-available/security.conf"}}}
  changes: {old: null, new: security}
  runs: [a2enconf security]
  files: {/etc/apache2/conf-enabled/security.conf: {link: "../conf-available/security.conf"}}
- state: apache_conf.disabled
  args: {name: charset}
  given: {commands: {a2disconf charset: {then: {files: {/etc/apache2/conf-enabled/charset.conf: null}}}}}
  changes: {old: charset, new: null}
  runs: [a2disconf charset]
  files: {/etc/apache2/conf-enabled/charset.conf: null}
- state: apache_site.enabled
  args: {name: typo}
  given: {commands: {a2ensite typo: {status: 1, stderr: "ERROR: Site typo does not exist!\n"}}}
  result: false
  comment: "Failed to enable typo Apache site...does not exist!..."
  predicts: {result: false}
  runs: [a2ensite typo]
- call: apache.check_mod_enabled
  args: [php8]
  given: {grains: {os_family: Suse}, commands: {a2enmod -l: "alias php8\n"}}
  returns: true
- call: apache.version
  given: {commands: {apache2ctl -v: "Server version: Apache/2.4.62 (Debian)\n"}}
  returns: "Apache/2.4.62 (Debian)"
- call: apache.fullversion
  given: {commands: {apache2ctl -V: "Server MPM:     event\n -D APR_HAS_MMAP\n"}}
  returns: {compiled_with: [APR_HAS_MMAP], server_mpm: event}
- call: apache.modules
  given: {commands: {apache2ctl -M: "Loaded Modules:\n core_module (static)\n alias_module (shared)\n"}}
  returns: {static: [core_module], shared: [alias_module]}
- {call: apache.servermods, given: {commands: {apache2ctl -l: "Compiled in modules:\n  core.c\n"}}, returns: [core.c]}
- call: apache.directives
  given: {commands: {apache2ctl -L: "Listen (core.c)\n\tA port\n\tAllowed anywhere\n"}}
  returns: {"Listen (core.c)": "A port\nAllowed anywhere"}
- call: apache.vhosts
  given: {commands: {apache2ctl -S: "*:80 is a NameVirtualHost\n  port 80 namevhost shop (/etc/shop.conf:1)\n"}}
  returns: {"*:80": {shop: {vhost: shop, conf: "/etc/shop.conf:1", port: "80"}}}
- call: apache.signal
  args: [graceful]
  returns: 'Command: "apache2ctl -k graceful" completed successfully!'
  runs: [apache2ctl -k graceful]
- call: apache.server_status
  given:
    opts: {apache.server-status: {default: {url: $SERVER/status}}}
    http: {"/status?auto": "localhost\nServerMPM: event\nBusyWorkers: 1\nScoreboard: _W_\n"}
  returns: {BusyWorkers: 1, ServerMPM: event, Scoreboard: {"_": 2, W: 1, "...": "..."}}
- call: apache.useradd
  args: [/srv/users, bob, secret]
  given: {commands: {htpasswd -in bob: "bob:hash\n\n"}}
  returns: {stderr: Adding password for user bob, "...": "..."}
  files: {/srv/users: "ann:...\nbob:hash\n"}
- {call: apache.userdel, args: [/srv/users, ann], returns: [Deleting password for user ann], files: {/srv/users: ""}}
- call: apache.config
  args: [/srv/shop.conf, [{VirtualHost: {this: "*:80", ServerName: shop.example.com, Timeout: 30}}]]
  returns: "<VirtualHost *:80>\nServerName shop.example.com\nTimeout 30\n</VirtualHost>\n"
  files:
    /srv/shop.conf: "# This file is managed by Salt.\n<VirtualHost *:80>\nServerName shop.example.com\nTimeout 30\n</VirtualHost>\n"
- state: apache.configfile
  args: {name: /srv/shop.conf, config: [{VirtualHost: {this: "*:80", ServerName: shop.example.com, Timeout: 30}}]}
  changes: {old: "", new: "<VirtualHost *:80>\nServerName shop.example.com\nTimeout 30\n</VirtualHost>\n"}
  files: {/srv/shop.conf: "<VirtualHost *:80>\nServerName shop.example.com\nTimeout 30\n</VirtualHost>\n\n"}
