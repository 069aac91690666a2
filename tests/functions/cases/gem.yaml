given:
  commands:
    gem list...: "json (default: 2.6.1)\nnokogiri (1.15.0 x86_64-linux, 1.14.2)\n"
    gem sources: "*** CURRENT SOURCES ***\n\nhttps://gems.example.com/\n"
cases:
- {call: gem.list, returns: {json: ["default: 2.6.1"], nokogiri: [1.15.0 x86_64-linux, 1.14.2]}}
- {call: gem.install, args: [rake], kwargs: {version: 13.1.0}, returns: "", runs: [gem install rake --version 13.1.0 --no-document]}
- call: gem.install
  args: [rake]
  kwargs: {runas: alice, ruby: 3.3.0}
  given: {programs: [/home/alice/.rbenv/bin/rbenv]}
  returns: ""
  runs: [{command: /home/alice/.rbenv/bin/rbenv exec gem install rake --no-document, runas: alice, env: {RBENV_ROOT: /home/alice/.rbenv, RBENV_VERSION: 3.3.0}}]
- {call: gem.uninstall, args: [rake], returns: "", runs: [gem uninstall rake -a -x]}
- {call: gem.update, args: [rake], returns: "", runs: [gem update rake]}
- {call: gem.update, args: [rake], returns: "", runs: [/usr/local/rvm/bin/rvm default do gem update rake]}
- {call: gem.update_system, returns: "", runs: [gem update --system]}
- {call: gem.version, given: {commands: {gem --version: "3.3.15\n"}}, returns: 3.3.15}
- {call: gem.list_upgrades, given: {commands: {gem outdated: "rake (13.0.6 < 13.1.0)\n"}}, returns: {rake: 13.1.0}}
- {call: gem.sources_list, returns: ["https://gems.example.com/"]}
- {call: gem.sources_add, args: ["https://more.example.com"], returns: "", runs: ["gem sources --add=https://more.example.com"]}
- {call: gem.sources_remove, args: ["https://gems.example.com/"], returns: "", runs: ["gem sources --remove=https://gems.example.com/"]}
- state: gem.installed
  args: {name: rake, version: ~> 13.0}
  given: {commands: {gem install ...: {then: {commands: {gem list...: "rake (13.1.0)\n"}}}}}
  changes: {rake: Installed}
  runs: [gem install rake --version '~> 13.0' --no-document]
- {state: gem.installed, args: {name: json, version: 2.6.1}, comment: Gem is already installed.}
- {state: gem.installed, args: {name: nokogiri, version: 1.15.0}, comment: Gem is already installed.}
- state: gem.removed
  args: {name: nokogiri}
  given: {commands: {gem uninstall ...: {then: {commands: {gem list...: ""}}}}}
  changes: {nokogiri: Removed}
  runs: [gem uninstall nokogiri -a -x]
- {state: gem.sources_add, args: {name: "https://gems.example.com"}, comment: Gem source is already added.}
- state: gem.sources_remove
  args: {name: "https://gems.example.com"}
  given: {commands: {gem sources --remove...: {then: {commands: {gem sources: ""}}}}}
  changes: {"https://gems.example.com": Removed}
  runs: ["gem sources --remove=https://gems.example.com/"]
