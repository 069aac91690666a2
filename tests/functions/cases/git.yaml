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
- call: git.add
  args: [/srv/site, page]
  given: {commands: {git add --verbose -- page: "add 'page'\n"}}
  returns: "add 'page'"
  runs: [git add --verbose -- page]
- {call: git.archive, args: [/srv/site, /tmp/site.tar], returns: true, runs: [git archive --prefix=site/ --output=/tmp/site.tar HEAD]}
- {call: git.branch, args: [/srv/site, old], kwargs: {opts: "-d"}, returns: true, runs: [git branch -d old]}
- call: git.checkout
  args: [/srv/site, next]
  given: {commands: {git checkout next: "Switched to branch 'next'\n"}}
  returns: "Switched to branch 'next'"
  runs: [git checkout next]
- {call: git.checkout, args: [/srv/site], error: "...'rev' argument is required..."}
- call: git.clone
  args: [/srv/app, "https://example.com/app.git"]
  kwargs: {opts: "--depth 1"}
  returns: true
  runs: ["git clone --depth 1 -- https://example.com/app.git /srv/app"]
- call: git.commit
  args: [/srv/site, Mend]
  kwargs: {git_opts: "-c user.name=Alice"}
  given: {commands: {git -c user.name=Alice commit --message=Mend: "1 file changed\n"}}
  returns: "1 file changed"
  runs: [git -c user.name=Alice commit --message=Mend]
- call: git.config_get_regexp
  args: ["^user"]
  kwargs: {cwd: /srv/site}
  given: {commands: {"git config --local --null --get-regexp -- ^user": "user.name\nAlice\u0000"}}
  returns: {user.name: [Alice]}
- call: git.config_get_regex
  args: ["^user"]
  kwargs: {cwd: /srv/site}
  given: {commands: {"git config --local --null --get-regexp -- ^user": 1}}
  returns: {}
- call: git.config_set
  args: [user.name, Alice]
  kwargs: {global: true}
  given: {commands: {git config --global --null --get-all user.name: "Alice\u0000"}}
  returns: [Alice]
  runs: [git config --global --replace-all -- user.name Alice]
- call: git.config_unset
  args: [user.name]
  kwargs: {cwd: /srv/site}
  given: {commands: {git config --local --null --get-all -- user.name: "Alice\u0000"}}
  returns: true
  runs: [git config --local --unset-all -- user.name]
- call: git.config_unset
  args: [user.name]
  kwargs: {cwd: /srv/site}
  given: {commands: {git config --local --null --get-all -- user.name: "Alice\u0000Bob\u0000"}}
  error: Multiple values exist...
- {call: git.diff, args: [/srv/site, v1, v2], given: {commands: {"git diff v1 v2 --": "-old\n+new\n"}}, returns: "-old\n+new"}
- {call: git.discard_local_changes, args: [/srv/site], returns: "", runs: [git checkout -- .]}
- call: git.fetch
  args: [/srv/site, origin]
  given: {commands: {git fetch origin: "From x\n   aaa..bbb  main -> origin/main\n * [new tag]         v2 -> v2\n"}}
  returns: {updated branches: {main: {old: aaa, new: bbb}}, new tags: [v2]}
  runs: [git fetch origin]
- call: git.init
  args: [/srv/new]
  kwargs: {bare: true}
  given: {commands: {git init --bare /srv/new: "Initialized empty Git repository in /srv/new/\n"}}
  returns: Initialized empty Git repository in /srv/new/
  runs: [git init --bare /srv/new]
- call: git.is_worktree
  args: [/srv/next]
  given: {files: {/srv/next/.git: "gitdir: x", /srv/site/.git/worktrees/next: {directory: true}}, commands: {git rev-parse --git-dir --git-common-dir --show-toplevel: "/srv/site/.git/worktrees/next\n/srv/site/.git\n/srv/next\n"}}
  returns: true
- {call: git.list_branches, args: [/srv/site], given: {commands: {git for-each-ref ... refs/heads/: "main\nnext\n"}}, returns: [main, next]}
- {call: git.list_tags, args: [/srv/site], given: {commands: {git for-each-ref ... refs/tags/: "v1\n"}}, returns: [v1]}
- call: git.list_worktrees
  args: [/srv/site]
  given: {commands: {git worktree list --porcelain: "worktree /srv/site\nHEAD aaa\nbranch refs/heads/main\n\nworktree /srv/gone\nHEAD bbb\ndetached\n"}}
  returns: {/srv/site: {stale: false, HEAD: aaa, detached: false, branch: main}}
- {call: git.ls_remote, args: [/srv/site], returns: {HEAD: bbb, refs/heads/main: bbb}}
- call: git.merge
  args: [/srv/site, next]
  given: {commands: {git merge next: "Already up to date.\n"}}
  returns: Already up to date.
  runs: [git merge next]
- {call: git.merge_base, args: [/srv/site, "main,next"], given: {commands: {git merge-base main next: "aaa\n"}}, returns: aaa}
- call: git.merge_tree
  args: [/srv/site, main, next]
  given: {commands: {git merge-base main next: "aaa\n", git merge-tree aaa main next: "merged\n"}}
  returns: merged
- call: git.pull
  args: [/srv/site]
  kwargs: {opts: "--ff-only"}
  given: {commands: {git pull --ff-only: "Already up to date.\n"}}
  returns: Already up to date.
  runs: [git pull --ff-only]
- {call: git.push, args: [/srv/site, origin, main], returns: "", runs: [git push origin main]}
- {call: git.rebase, args: [/srv/site, origin/main], returns: "", runs: [git rebase origin/main]}
- call: git.remote_get
  args: [/srv/site]
  given: {commands: {git remote --verbose: "origin\thttps://me:pw@example.com/app.git (fetch)\norigin\thttps://example.com/app.git (push)\n"}}
  returns: {fetch: "https://<redacted>@example.com/app.git", push: "https://example.com/app.git"}
- {call: git.remote_refs, args: ["https://example.com/app.git"], kwargs: {heads: true}, returns: {HEAD: bbb, refs/heads/main: bbb}}
- call: git.remote_set
  args: [/srv/site, "https://example.com/new.git"]
  given: {commands: {git remote --verbose: "origin\thttps://me:pw@example.com/app.git (fetch)\norigin\thttps://example.com/app.git (push)\n", git config --get remote.origin.pushurl: 1}}
  returns: {fetch: "https://<redacted>@example.com/app.git", push: "https://example.com/app.git"}
  runs: ["git remote set-url origin https://example.com/new.git"]
- call: git.remotes
  args: [/srv/site]
  given: {commands: {git remote --verbose: "origin\thttps://me:pw@example.com/app.git (fetch)\norigin\thttps://example.com/app.git (push)\n"}}
  returns: {origin: {fetch: "https://<redacted>@example.com/app.git", push: "https://example.com/app.git"}}
- call: git.reset
  args: [/srv/site, "--hard v1"]
  given: {commands: {git reset --hard v1: "HEAD is now at aaa\n"}}
  returns: HEAD is now at aaa
  runs: [git reset --hard v1]
- {call: git.rev_parse, args: [/srv/site, HEAD], kwargs: {opts: "--short"}, given: {commands: {git rev-parse --short HEAD: "aaa\n"}}, returns: aaa}
- {call: git.rm, args: [/srv/site, page], given: {commands: {git rm -- page: "rm 'page'\n"}}, returns: "rm 'page'", runs: [git rm -- page]}
- {call: git.stash, args: [/srv/site, pop], returns: "", runs: [git stash pop]}
- call: git.status
  args: [/srv/site]
  given: {commands: {git status -z --porcelain: " M a b\u0000R  new\u0000old\u0000?? c\u0000"}}
  returns: {modified: [a b], R: [new], untracked: [c]}
- {call: git.submodule, args: [/srv/site, update], kwargs: {opts: "--init"}, returns: "", runs: [git submodule update --init]}
- call: git.symbolic_ref
  args: [/srv/site, HEAD]
  given: {commands: {git symbolic-ref HEAD: "refs/heads/main\n"}}
  returns: refs/heads/main
  runs: [git symbolic-ref HEAD]
- {call: git.tag, args: [/srv/site, v2], kwargs: {message: Second}, returns: "", runs: [git tag --message=Second v2 HEAD]}
- call: git.worktree_add
  args: [/srv/site, /srv/next]
  given: {commands: {git worktree add -b next /srv/next: "HEAD is now at aaa\n"}}
  returns: HEAD is now at aaa
  runs: [git worktree add -b next /srv/next]
- {call: git.worktree_prune, args: [/srv/site], returns: "", runs: [git worktree prune --verbose]}
- call: git.worktree_rm
  args: [/srv/next]
  given: {files: {/srv/next/.git: "gitdir: x", /srv/site/.git/worktrees/next: {directory: true}}, commands: {git rev-parse --git-dir --git-common-dir --show-toplevel: "/srv/site/.git/worktrees/next\n/srv/site/.git\n/srv/next\n"}}
  returns: true
  files: {/srv/next: null, /srv/next/.git: null}
