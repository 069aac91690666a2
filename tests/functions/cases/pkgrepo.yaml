machine: apt
given:
  files:
    /etc/apt/sources.list: "deb http://deb.example.com bookworm main contrib\n"
    /etc/apt/sources.list.d: {directory: true}
    /etc/yum.repos.d: {directory: true}
cases:
- state: pkgrepo.absent
  args: {name: "deb http://deb.example.com bookworm contrib"}
  changes: {repo: "deb http://deb.example.com bookworm contrib"}
  files: {/etc/apt/sources.list: "deb http://deb.example.com bookworm main\n"}
- state: pkgrepo.absent
  args: {name: epel}
  machine: dnf
  given: {files: {/etc/yum.repos.d/epel.repo: "[epel]\nbaseurl=https://example.com/epel\n"}}
  changes: {repo: epel}
  files: {/etc/yum.repos.d/epel.repo: null}
- state: pkgrepo.managed
  args:
    name: deb [signed-by=/etc/apt/keyrings/app.asc] https://example.com/apt stable main
    file: /etc/apt/sources.list.d/app.list
    key_url: salt://app.asc
  given: {tree: {app.asc: &key "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nmQEN\n-----END PGP PUBLIC KEY BLOCK-----\n"}}
  changes: {repo: "deb [signed-by=/etc/apt/keyrings/app.asc] https://example.com/apt stable main"}
  files:
    /etc/apt/keyrings/app.asc: {content: *key, mode: "0644"}
    /etc/apt/sources.list.d/app.list: "deb [signed-by=/etc/apt/keyrings/app.asc] https://example.com/apt stable main\n"
- state: pkgrepo.managed
  args: {name: app, humanname: Our app, baseurl: "https://example.com/rpm", gpgcheck: 1}
  machine: dnf
  changes: {repo: app}
  files: {/etc/yum.repos.d/app.repo: "[app]\n...baseurl=https://example.com/rpm\n...gpgcheck=1\n..."}
- state: pkgrepo.managed
  args: {name: "ppa:owner/app"}
  given:
    commands:
      add-apt-repository ...:
        then: {files: {/etc/apt/sources.list.d/app.list: "deb https://ppa.launchpadcontent.net/owner/app/ubuntu jammy main\n"}}
  changes: {repo: "ppa:owner/app"}
  runs: ["add-apt-repository -y ppa:owner/app"]
- {state: pkgrepo.managed, args: {name: "deb https://example.com/apt stable main", file: /etc/apt/sources.list.d/app.txt}, result: false}
