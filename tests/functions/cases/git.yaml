given:
  files: {/srv/site/.git: {directory: true}}
  # The remote main is at bbb. /srv/site is at aaa, and cloning gives bbb.
  commands:
    git ls-remote ...: "bbb\tHEAD\nbbb\trefs/heads/main\n"
    git rev-parse --git-dir: ".git\n"
    git rev-parse --quiet --verify ...: 1
    git rev-parse --quiet --verify HEAD^{commit}: "aaa\n"
    git rev-parse --quiet --verify ...origin/main^{commit}: "bbb\n"
    git rev-parse --abbrev-ref @{upstream}: "origin/main\n"
    git symbolic-ref ...: "main\n"
    git status ...: ""
    git tag --list: ""
    git config --get remote.origin.url: "https://example.com/app.git\n"
    git clone ... /srv/app:
      then:
        files: {/srv/app/.git: {directory: true}}
        commands: &at_bbb {"git rev-parse --quiet --verify HEAD^{commit}": "bbb\n"}
cases:
- {call: git.config_get, args: [user.name], kwargs: {global: true}, given: {commands: {git config --global ... user.name: "Alice\0"}}, returns: Alice}
- {call: git.config_get, args: [user.name, /srv/site], given: &unset {commands: {git config --local ...: 1}}, returns: null, retcode: 1}
- {call: git.config_get, args: [user.name, /srv/site], kwargs: {ignore_retcode: true}, given: *unset, returns: null}
- call: git.config_get
  args: [user.name, /srv/site]
  kwargs: {output_encoding: latin-1}
  given: {commands: {git config --local ...: !!binary Sm9z6QA=}}
  returns: José
- {call: git.current_branch, args: [/srv/site], given: {commands: {git rev-parse --abbrev-ref HEAD: "main\n"}}, returns: main}
- {call: git.describe, args: [/srv/site], given: {commands: {git describe --always HEAD: "v1.2-3-gaaa\n"}}, returns: v1.2-3-gaaa}
- {call: git.revision, args: [/srv/site], kwargs: {short: true}, given: {commands: {git rev-parse --short HEAD: "3f2a9c1\n"}}, returns: 3f2a9c1}
- {call: git.revision, args: [/srv/site, --all], error: ...start with `-`...}
- {call: git.version, given: {commands: {git --version: "git version 2.39.2\n"}}, returns: 2.39.2}

- state: git.cloned
  args: {name: "https://example.com/app.git", target: /srv/app}
  changes: {new: "https://example.com/app.git => /srv/app"}
  runs: ["git clone -- https://example.com/app.git /srv/app"]
- state: git.cloned
  args: {name: "git@example.com:app.git", target: /srv/app, identity: /root/key}
  given: {commands: {ssh -oStrictHostKeyChecking=accept-new -V: 0}}
  changes: {new: ...}
  runs: [{command: git clone ..., env: {GIT_SSH_COMMAND: ssh ... -oStrictHostKeyChecking=accept-new -i /root/key, ...: ...}}]
# OpenSSH before 7.6.
- state: git.cloned
  args: {name: "git@example.com:app.git", target: /srv/app, identity: /root/key}
  given: {commands: {ssh ...: {status: 255, stderr: 'command-line line 0: unsupported option "accept-new".'}}}
  changes: {new: ...}
  runs: [{command: git clone ..., env: {GIT_SSH_COMMAND: ssh ... -oStrictHostKeyChecking=no -i /root/key, ...: ...}}]
- state: git.config_set
  args: {name: user.name, value: Alice, global: true}
  given:
    commands:
      git config --global --null ...: 1
      git config --global --replace-all ...: {then: {commands: {git config --global --null ...: "Alice\0"}}}
  changes: {user.name: {old: null, new: [Alice]}}
  runs: [git config --global --replace-all -- user.name Alice]
- state: git.config_unset
  args: {name: http.proxy, repo: /srv/site}
  given:
    commands:
      git config --local --null ...: "http.proxy\nproxy:3128\0"
      git config --local --unset-all ...: {then: *unset}
  changes: {http.proxy: ["proxy:3128"]}
  runs: [{command: git config --local --unset-all -- http.proxy, cwd: /srv/site}]
- state: git.detached
  args: {name: "https://example.com/app.git", rev: main, target: /srv/app}
  changes: {HEAD: {old: null, new: bbb}}
  runs: ["git clone --no-checkout --origin origin -- https://example.com/app.git /srv/app", git checkout --quiet --detach bbb]
- state: git.latest
  args: {name: "https://example.com/app.git", rev: main, target: /srv/app}
  changes: {new: "https://example.com/app.git => /srv/app", revision: {old: null, new: bbb}}
  runs: ["git clone -- https://example.com/app.git /srv/app"]
- state: git.latest
  args: {name: "https://example.com/app.git", rev: main, target: /srv/site}
  given: {commands: {"git rev-parse ... bbb^{commit}": bbb, git merge-base ...: 0, git merge ...: {then: {commands: *at_bbb}}}}
  changes: {revision: {old: aaa, new: bbb}}
  runs: [git merge --ff-only ...bbb]
- state: git.latest
  args: {name: "https://example.com/app.git", rev: main, target: /srv/site}
  given: {commands: {git merge-base ...: 1}}
  result: false
  comment: ...not a fast-forward...
- {state: git.latest, args: {name: "https://example.com/app.git", target: /etc}, result: false, comment: ...is not a git repository...}
- state: git.present
  args: {name: /srv/app.git}
  given: {commands: {git init ...: {then: {files: {/srv/app.git/HEAD: ""}}}}}
  changes: {new: /srv/app.git}
  runs: [git init --bare /srv/app.git]
