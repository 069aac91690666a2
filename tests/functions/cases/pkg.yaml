machine: apt
given:
  commands:
    apt-get ... install -- nginx...: {then: {commands: {dpkg-query -W ...: "install ok installed curl 7.88-1 amd64\ninstall ok installed telnet 0.17-1 amd64\nhold ok installed vim 2:9.0-1 amd64\ninstall ok installed nginx 1.22-9 amd64\n"}}}
    apt-get ... remove -- telnet: &without_telnet {then: {commands: {dpkg-query -W ...: "install ok installed curl 7.88-1 amd64\nhold ok installed vim 2:9.0-1 amd64\ndeinstall ok config-files exim4 4.96-1 all\n"}}}
    apt-get ... purge -- telnet: *without_telnet
    apt-get ... autoremove --: *without_telnet
    apt-get ... install -- curl: &newer_curl
      then:
        commands:
          dpkg-query -W ...: "install ok installed curl 7.88-2 amd64\ninstall ok installed telnet 0.17-1 amd64\nhold ok installed vim 2:9.0-1 amd64\n"
          apt-get --just-print ...: ""
    apt-get ... upgrade --: *newer_curl
    apt-mark hold -- curl: {then: {commands: {dpkg-query -W ...: "hold ok installed curl 7.88-1 amd64\n"}}}
    apt-mark unhold -- vim: {then: {commands: {dpkg-query -W ...: "install ok installed vim 2:9.0-1 amd64\n"}}}
cases:
- {call: pkg.autoremove, returns: &telnet_gone {telnet: {old: 0.17-1, new: ""}}, runs: [apt-get -q -y ... autoremove --]}
- {call: pkg.available_version, args: [nginx], returns: 1.22-9}
- call: pkg.file_list
  args: [curl]
  given: {commands: {dpkg-query --listfiles -- curl: "/usr/bin/curl\n"}}
  returns: {errors: [], files: [/usr/bin/curl]}
- {call: pkg.get_selections, returns: {install: [curl, telnet], hold: [vim], deinstall: [exim4]}}
- call: pkg.hold
  args: [curl]
  returns: &held {curl: {name: curl, changes: {old: install, new: hold}, result: true, comment: Package curl is now being held.}}
  runs: [apt-mark hold -- curl]
- call: pkg.info_installed
  args: [curl]
  given:
    commands:
      dpkg-query --show ... -- curl: "curl\x1famd64\x1f7.88-1\x1f\x1fii \x1fThe maintainers\x1fcurl\x1fweb\x1f\x1f\x1f1709287200\x1fFetch a URL\x1f\x1e"
    files: {/usr/share/doc/curl/copyright: "License: curl\nLicense: ISC\nLicense: curl\n"}
  returns:
    curl:
      {name: curl, architecture: amd64, version: 7.88-1, packager: The maintainers, source: curl, group: web, license: "ISC, curl",
       install_date: "2024-03-01T10:00:00Z", description: "Fetch a URL\n"}
- {call: pkg.info_installed, args: [nginx], kwargs: {failhard: false}, returns: {}}
- call: pkg.group_list
  machine: dnf
  given: &groups
    commands:
      dnf --quiet -y group list --hidden: "Available Environment Groups:\n   Server\nInstalled Groups:\n   Core\nAvailable Groups:\n   Web\n"
      dnf --quiet -y group info Web: "Group: Web\n Description: Serve pages\n Mandatory Packages:\n   httpd\n   curl\n Optional Packages:\n   php\n"
      dnf --quiet -y group info Server: "Environment Group: Server\n Mandatory Groups:\n   Web\n"
      dnf ... install ...: {then: {commands: {rpm -qa ...: "curl 7.76-1 x86_64\nhttpd 2.4-1 x86_64\n"}}}
  returns: {installed: [Core], available: [Web], installed environments: [], available environments: [Server], available languages: {}}
- call: pkg.group_info
  args: [Web]
  machine: dnf
  given: *groups
  returns: {group: Web, id: null, type: package group, description: Serve pages, mandatory: [curl, httpd], optional: [php], default: [], conditional: []}
- {call: pkg.group_info, args: [Server], machine: dnf, given: *groups, returns: {type: environment group, mandatory: [Web], ...: ...}}
- {call: pkg.group_info, args: [Server, true], machine: dnf, given: *groups, returns: {mandatory: [curl, httpd], optional: [php], ...: ...}}
- {call: pkg.group_info, args: [Web], error: ...it needs dnf or yum}
- {call: pkg.group_diff, args: [Web], machine: dnf, given: *groups, returns: {mandatory: {installed: [curl], not installed: [httpd]}, ...: ...}}
- call: pkg.group_install
  args: ["Web,Server"]
  machine: dnf
  given: *groups
  returns: {httpd: {old: "", new: 2.4-1}}
  runs: [dnf -y install --best --allowerasing httpd]
- call: pkg.modified
  args: [curl]
  given: &altered {commands: {dpkg --verify -- curl: "??5?????? c /etc/curlrc\nmissing     /usr/bin/curl\n"}}
  returns: {/etc/curlrc: [checksum, config], /usr/bin/curl: [missing]}
- {call: pkg.modified, args: [curl], kwargs: {config: false}, given: *altered, returns: {/usr/bin/curl: [missing]}}
- call: pkg.search
  args: [vim]
  kwargs: {installed_only: true}
  given: &suse
    grains: {os_family: Suse, osarch: x86_64}
    files: {/etc/zypp/locks: "type: package\nsolvable_name: vim\n\n"}
    commands:
      zypper ... search --match-substrings --installed-only vim: '<solvable status="installed" name="vim" summary="Vi &amp; more" kind="package"/>'
      zypper ... search --type=pattern: '<solvable status="not-installed" name="lamp" summary="Web server" kind="pattern"/>'
  returns: {vim: {status: installed, name: vim, summary: Vi & more, kind: package}}
- {call: pkg.search, args: [vim], kwargs: {provide: true}, given: *suse, error: "`provide` is no switch of a search..."}
- {call: pkg.search, args: [vim], error: ...it needs zypper}
- {call: pkg.list_locks, given: *suse, returns: {vim: {type: package}}}
- {call: pkg.list_patterns, given: *suse, returns: {lamp: {installed: false, summary: Web server}}}
- {call: pkg.info_installed, args: [nginx], error: the package nginx is not installed}
- call: pkg.install
  args: [nginx]
  returns: &nginx {nginx: {old: "", new: 1.22-9}}
  runs:
  - command: apt-get -q -y -oDPkg::Options::=--force-confold -oDPkg::Options::=--force-confdef install -- nginx
    env: {DEBIAN_FRONTEND: noninteractive, ...: ...}
- {call: pkg.install, args: [vim], error: "These packages are held: vim..."}
- {call: pkg.install, args: [nginx-], error: ...not the name or version of a package}
- {call: pkg.latest_version, args: [curl], returns: 7.88-2}
- call: pkg.list_downloaded
  given: &downloaded
    files: {/var/cache/apt/archives/nginx.deb: data}
    commands: {dpkg-deb --show ... /var/cache/apt/archives/nginx.deb: nginx 1.22-9 amd64}
  returns: {nginx: {1.22-9: {path: /var/cache/apt/archives/nginx.deb, size: 4, ...: ...}}}
- {call: pkg.list_holds, returns: [vim]}
- call: pkg.list_holds
  machine: dnf
  given: {commands: {dnf ... versionlock list: {status: 1, stderr: "No such command: versionlock."}}}
  returns: []
- call: pkg.list_holds
  machine: dnf
  given: {commands: {dnf ... versionlock list: {status: 1, stderr: Unable to read version lock configuration}}}
  error: ...Unable to read version lock configuration
- {call: pkg.list_installed_patches, machine: dnf, returns: {"ALBA-2023:1": {installed: true, summary: [curl-7.76-1.x86_64]}}}
- {call: pkg.list_patches, machine: dnf, returns: {"ALSA-2024:1": {installed: false, summary: [curl-7.76-2.x86_64]}, ...: ...}}
- {call: pkg.list_patches, error: ...needs dnf or yum}
- {call: pkg.list_pkgs, returns: {curl: 7.88-1, telnet: 0.17-1, vim: "2:9.0-1"}}
- {call: pkg.list_pkgs, kwargs: {removed: true, versions_as_list: true}, returns: {exim4: [4.96-1]}}
- {call: pkg.list_repo_pkgs, args: [nginx], returns: {nginx: [1.22-9, 1.22-1]}}
- {call: pkg.list_upgrades, returns: {curl: 7.88-2}}
- {call: pkg.normalize_name, args: ["curl:amd64"], returns: curl}
- {call: pkg.owner, args: [/usr/bin/curl], given: {commands: {dpkg-query --search -- /usr/bin/curl: "curl: /usr/bin/curl\n"}}, returns: curl}
- {call: pkg.purge, args: [telnet], returns: &purged {removed: {}, installed: *telnet_gone}, runs: [apt-get ... purge -- telnet]}
- {call: pkg.refresh_db, returns: {"http://deb.example.com bookworm InRelease": null, "http://deb.example.com updates InRelease": true}}
- {call: pkg.refresh_db, kwargs: {cache_valid_time: 3600}, given: {files: {/var/lib/apt/lists: {directory: true}}}, returns: {}}
- {call: pkg.remove, args: [telnet], returns: *telnet_gone, runs: [apt-get ... remove -- telnet]}
- call: pkg.unhold
  args: [vim]
  returns: &unheld {vim: {name: vim, changes: {old: hold, new: install}, result: true, comment: Package vim is no longer being held.}}
  runs: [apt-mark unhold -- vim]
- {call: pkg.upgrade, returns: &curl {curl: {old: 7.88-1, new: 7.88-2}}, runs: [apt-get ... upgrade --]}
- {call: pkg.upgrade_available, args: [curl], returns: true}
- {call: pkg.version, args: [curl], returns: 7.88-1}
- {call: pkg.version, args: [curl, nginx], returns: {curl: 7.88-1, nginx: ""}}
- {call: pkg.version_cmp, args: [1.0~rc1, 1.0.0], returns: -1}
- {call: pkg.version_cmp, args: ["1:1.0", 2.0.0], kwargs: {ignore_epoch: true}, returns: -1}

- call: pkg.del_repo
  args: ["deb http://deb.example.com bookworm main"]
  given: &listed {files: {/etc/apt/sources.list: "# Debian\ndeb http://deb.example.com bookworm main\n"}}
  returns: Removed repo...
  files: {/etc/apt/sources.list: "# Debian\n"}
- call: pkg.get_repo
  args: ["deb http://deb.example.com bookworm main"]
  given: *listed
  returns: &source {file: /etc/apt/sources.list, dist: bookworm, comps: [main], disabled: false, ...: ...}
- {call: pkg.list_repos, given: *listed, returns: {"http://deb.example.com": [*source]}}
- call: pkg.mod_repo
  args: [epel]
  kwargs: {enabled: false}
  machine: dnf
  given: {files: {/etc/yum.repos.d/epel.repo: "[epel]\nname=EPEL\nbaseurl=https://example.com/epel\nenabled=1\n"}}
  returns: {epel: {name: EPEL, enabled: "0", ...: ...}}
  files: {/etc/yum.repos.d/epel.repo: "[epel]\nname=EPEL\nbaseurl=https://example.com/epel\nenabled=0\n"}

- state: pkg.downloaded
  args: {name: nginx}
  given: {commands: {apt-get ... --download-only install -- nginx: {then: *downloaded}}}
  predicts: {result: null}
  runs: [apt-get ... --download-only install -- nginx]
- state: pkg.group_installed
  args: {name: Web Server}
  machine: dnf
  given:
    commands:
      dnf --quiet -y group info 'Web Server': "Group: Web Server\n Mandatory Packages:\n   httpd\n Optional Packages:\n   php\n"
      dnf ... install ...: &with_httpd {then: {commands: {rpm -qa ...: "curl 7.76-1 x86_64\nhttpd 2.4-1 x86_64\n"}}}
  changes: &httpd {httpd: {old: "", new: 2.4-1}}
  runs: [dnf -y install --best --allowerasing httpd]
- {state: pkg.held, args: {name: curl}, changes: *held, runs: [apt-mark hold -- curl]}
- {state: pkg.held, args: {name: nginx}, result: false, changes: {nginx: {result: false, ...: ...}}, predicts: {result: false}}
- {state: pkg.installed, args: {name: nginx}, predicts: {changes: *nginx}, changes: *nginx, runs: [apt-get ... install -- nginx]}
- {state: pkg.installed, args: {name: nginx, version: ">=1.22-5"}, changes: *nginx, runs: [apt-get ... install -- nginx=1.22-9]}
- {state: pkg.installed, args: {name: nginx, version: 3.0-1}, result: false, comment: No repository has the package nginx=3.0-1...}
- {state: pkg.installed, args: {name: vim, version: "2:9.0-2"}, result: false, comment: "These packages are held: vim..."}
- {state: pkg.installed, args: {name: curl}, watched: true, comment: All specified packages are already installed}
- state: pkg.installed
  args: {name: nginx, aggregate: true, order: 1}
  with: {tools: {pkg: [installed, {name: curl}, {version: 7.88-2}, {aggregate: true}]}}
  given:
    commands:
      apt-cache -q policy -- nginx curl: "nginx:\n  Candidate: 1.22-9\ncurl:\n  Candidate: 7.88-2\n"
      apt-get ... install ...: {then: {commands: {dpkg-query -W ...: "install ok installed curl 7.88-2 amd64\ninstall ok installed telnet 0.17-1 amd64\nhold ok installed vim 2:9.0-1 amd64\ninstall ok installed nginx 1.22-9 amd64\n"}}}
  changes: *nginx
  runs: [apt-get ... install -- nginx curl=7.88-2]
# A held package may not make way for another.
- state: pkg.installed
  args: {name: httpd}
  machine: dnf
  given: {commands: {dnf --quiet --disablerepo=* versionlock list: "curl-0:7.76-1.*\n", dnf ... install ...: *with_httpd}}
  changes: *httpd
  runs: [dnf -y --setopt=protected_packages=curl install --best --allowerasing httpd]
- state: pkg.installed
  args: {name: $SERVER/httpd.rpm}
  machine: dnf
  given:
    http: {/httpd.rpm: data}
    commands: {rpm -qp ...: "httpd 2.4-1 x86_64\n", rpm --checksig ...: "httpd.rpm: digests OK\n"}
  result: false
  comment: ...it is not signed...
- {state: pkg.latest, args: {name: curl}, predicts: {changes: *curl}, changes: *curl, runs: [apt-get ... install -- curl]}
- {state: pkg.latest, args: {name: nginx, only_upgrade: true}}
- state: pkg.patch_downloaded
  args: {name: "ALSA-2024:1"}
  machine: dnf
  given:
    commands:
      rpm -qp ...: "curl 7.76-2 x86_64\n"
      dnf -y upgrade ...: {then: {files: {/var/cache/dnf/curl-7.76-2.x86_64.rpm: data}}}
  changes: {curl: {old: "", new: {7.76-2: ...}}}
  runs: ["dnf -y upgrade --downloadonly --advisory=ALSA-2024:1"]
- state: pkg.patch_installed
  args: {name: "ALSA-2024:1"}
  machine: dnf
  given: {commands: {dnf -y upgrade ...: {then: {commands: {rpm -qa ...: "curl 7.76-2 x86_64\n"}}}}}
  changes: {curl: {old: 7.76-1, new: 7.76-2}}
  runs: ["dnf -y upgrade --advisory=ALSA-2024:1"]
- {state: pkg.purged, args: {name: telnet}, changes: *purged, runs: [apt-get ... purge -- telnet]}
- {state: pkg.removed, args: {name: telnet}, changes: *telnet_gone, runs: [apt-get ... remove -- telnet]}
- {state: pkg.removed, args: {name: tel*}, changes: *telnet_gone, runs: [apt-get ... remove -- telnet]}
- {state: pkg.removed, args: {name: vim}, result: false, comment: "These packages are held: vim..."}
- state: pkg.removed
  args: {name: curl}
  machine: dnf
  given: {commands: {dnf --quiet --disablerepo=* versionlock list: "curl-0:7.76-1.*\n"}}
  result: false
  comment: "These packages are held: curl..."
- {state: pkg.unheld, args: {name: vim}, changes: *unheld, runs: [apt-mark unhold -- vim]}
- {state: pkg.uptodate, args: {refresh: true}, changes: *curl, runs: [apt-get ... upgrade --]}
- {call: pkg.parse_arch, args: ["zsh:i386"], returns: {name: zsh, arch: i386}}
- {call: pkg.get_mark, given: {commands: {apt-mark showauto: "libcurl4\n"}}, returns: [libcurl4]}
- {call: pkg.set_mark, args: [[curl]], returns: true, runs: [apt-mark manual -- curl]}
- call: pkg.show
  args: [curl]
  kwargs: {filter: depends}
  given: {commands: {apt-cache show -- curl: "Package: curl\nVersion: 7.88-2\nDepends: libc6\nDescription: A tool\n more\n\n"}}
  returns: {curl: {"7.88-2": {Depends: libc6}}}
- call: pkg.set_selections
  kwargs: {selection: {hold: [curl]}}
  given: {commands: {dpkg --get-selections: "curl\t\tinstall\n", dpkg --set-selections: {then: {commands: {dpkg --get-selections: "curl\t\thold\n"}}}}}
  returns: {curl: {old: install, new: hold}}
  runs: [{command: dpkg --set-selections, stdin: "curl hold\n"}]
- {call: pkg.services_need_restart, given: {commands: {checkrestart --machine --package: "SERVICE:nginx,812,/usr/sbin/nginx\n"}}, returns: [nginx]}
- call: pkg.file_dict
  args: [curl]
  given: {commands: {dpkg-query --listfiles -- curl: "/usr/bin/curl\n"}}
  returns: {errors: [], packages: {curl: [/usr/bin/curl]}}
- call: pkg.verify
  args: [curl]
  given: {commands: {dpkg --verify -- curl: "??5?????? c /etc/curlrc\nmissing     /usr/bin/curl\n"}}
  returns: {/etc/curlrc: {type: config, mismatch: [md5sum]}, /usr/bin/curl: {missing: true}}
- {call: pkg.clean_metadata, returns: "..."}
- {call: pkg.list_updates, returns: {curl: "7.88-2"}}
- {call: pkg.get_locked_packages, returns: [vim]}
- {call: pkg.which, args: [/usr/bin/curl], given: {commands: {dpkg-query --search -- /usr/bin/curl: "curl: /usr/bin/curl\n"}}, returns: curl}
- call: pkg.add_repo_key
  kwargs: {text: "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nAAAA\n-----END PGP PUBLIC KEY BLOCK-----\n", keyfile: shop.asc}
  returns: true
  files: {/etc/apt/keyrings: {directory: true}, /etc/apt/keyrings/shop.asc: "-----BEGIN PGP..."}
- {call: pkg.del_repo_key, kwargs: {keyid: "0123ABCD"}, returns: "0123ABCD", runs: [apt-key del 0123ABCD]}
- {call: pkg.autoremove, args: [true], given: {commands: {apt-get --just-print autoremove: "Remv telnet [0.17-1]\n"}}, returns: [telnet]}
- state: pkg.installed
  args: {name: curl, beacon: true}
  given: {minion: {beacons: {}}}
  sends: [{change_beacons: {beacon_pkg_curl: [{pkgs: [curl]}, {interval: 60}, {beacon_module: pkg}]}}]
