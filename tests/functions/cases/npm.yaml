given:
  files: {/srv/app/package.json: "{}"}
  commands:
    npm list --json...: '{"dependencies": {"pm2": {"version": "5.3.1"}}}'
    npm cache ls...: "key-of-pm2\n"
cases:
- {call: npm.list, returns: {pm2: {version: 5.3.1}}}
- call: npm.install
  args: [pm2]
  kwargs: {registry: "https://npm.example.com", silent: false}
  given: {commands: {npm install ...: "a script's line\n{\n\"added\": 1}\n"}}
  returns: {added: 1}
  runs: [{command: npm install --json --global pm2, env: {npm_config_registry: "https://npm.example.com", ...: ...}}]
- {call: npm.uninstall, args: [pm2], kwargs: {dir: /srv/app}, returns: true, runs: [{command: npm uninstall pm2, cwd: /srv/app}]}
- {call: npm.cache_clean, kwargs: {force: true}, returns: true, runs: [npm cache clean --force]}
- {call: npm.cache_list, returns: key-of-pm2}
- {call: npm.cache_path, given: {commands: {npm config get cache: "/root/.npm\n"}}, returns: /root/.npm}
- state: npm.installed
  args: {name: tools, pkgs: [pm2, "@angular/cli@^17"]}
  given:
    commands:
      npm install ...: {then: {commands: {npm list --json...: '{"dependencies": {"pm2": {"version": "5.3.1"}, "@angular/cli": {"version": "17.2.0"}}}'}}}
  changes: {old: [], new: ["@angular/cli@^17"]}
  runs: [npm install --json --global @angular/cli@^17]
- state: npm.installed
  args: {name: pm2@latest}
  given: {commands: {npm view pm2@latest version: "5.3.1\n"}}
  comment: Package(s) 'pm2@latest' satisfied by pm2@5.3.1
- state: npm.installed
  args: {name: "git+https://git.example.com/tool.git"}
  given: {commands: {npm pack ...: '[{"name": "pm2", "version": "5.3.1"}]'}}
  changes: {old: [], new: ["git+https://git.example.com/tool.git"]}
  runs: ["npm install --json --global git+https://git.example.com/tool.git"]
- {state: npm.installed, args: {name: --force}, result: false, comment: ...may not be empty or start with...}
- state: npm.removed
  args: {name: pm2}
  given: {commands: {npm uninstall ...: {then: {commands: {npm list --json...: "{}"}}}}}
  changes: {pm2: Removed}
  runs: [npm uninstall --global pm2]
- state: npm.bootstrap
  args: {name: /srv/app, user: alice}
  given: {commands: {npm install --json...: '{"added": 3}'}}
  changes: {/srv/app: Bootstrapped}
  runs: [{command: npm install --json, cwd: /srv/app, runas: alice}]
  settles: false
- state: npm.cache_cleaned
  args: {name: pm2}
  given: {commands: {npm cache clean ...: {then: {commands: {npm cache ls...: ""}}}}}
  changes: {pm2: Removed}
  runs: [npm cache clean key-of-pm2]
