given:
  commands:
    python3 -m pip list ... --format=json: '[{"name": "Flask", "version": "2.0"}]'
    python3 -m pip list ... --outdated: '[{"name": "Flask", "latest_version": "3.0", "latest_filetype": "wheel"}]'
    python3 -m pip install ...requests...:
      stdout: "Successfully installed requests-2.31\n"
      then: {commands: {python3 -m pip list ...: '[{"name": "Flask", "version": "2.0"}, {"name": "requests", "version": "2.31"}]'}}
    python3 -m pip uninstall ...: {then: {commands: {python3 -m pip list ...: "[]"}}}
cases:
- {call: pip.freeze, given: {commands: {python3 -m pip freeze ... --all: "Flask==2.0\n"}}, returns: [Flask==2.0]}
- call: pip.install
  args: [requests]
  returns: {pid: ..., retcode: 0, stdout: Successfully installed requests-2.31, stderr: ""}
  runs: [python3 -m pip install --disable-pip-version-check requests]
# An index's address may hold a password, so it stays out of the arguments.
- call: pip.install
  args: [requests]
  kwargs: {index_url: "https://me:s3cret@example.com/simple", upgrade: true, user: alice}
  returns: {retcode: 0, ...: ...}
  runs:
  - command: python3 -m pip install --disable-pip-version-check --upgrade requests
    env: {PIP_INDEX_URL: "https://me:s3cret@example.com/simple"}
    runas: alice
- {call: pip.list, returns: {flask: "2.0"}}
- {call: pip.list_upgrades, returns: {Flask: "3.0 [wheel]"}}
- {call: pip.uninstall, args: [flask], returns: {retcode: 0, ...: ...}, runs: [python3 -m pip uninstall ... --yes -- flask]}
- {call: pip.version, given: {commands: {python3 -m pip --version ...: "pip 23.0.1 from /usr/lib\n"}}, returns: 23.0.1}

- {state: pip.installed, args: {name: requests >= 2}, changes: {requests==2.31: Installed}, runs: [python3 -m pip install ... 'requests >= 2']}
- {state: pip.installed, args: {name: flask < 3}, comment: All specified packages are already installed}
- state: pip.installed
  args: {name: six, target: /srv/vendor}
  predicts: {result: null}
  comment: pip reported no error, but does not list the package six
  runs: [python3 -m pip install ... --target=/srv/vendor six]
  settles: false
# Only pip knows that there is nothing newer, so the preview asks it.
- state: pip.installed
  args: {name: flask, upgrade: true}
  given: {commands: {python3 -m pip install ... --dry-run ...: '{"install": []}'}}
  runs: [python3 -m pip install --disable-pip-version-check --upgrade flask]
  settles: false
- {state: pip.removed, args: {name: flask}, changes: {flask: Removed}, runs: [python3 -m pip uninstall ... --yes -- flask]}
- {state: pip.removed, args: {name: flask, log: /tmp/pip.log}, changes: {flask: Removed}, runs: [python3 ... --log=/tmp/pip.log --yes -- flask]}
- state: pip.uptodate
  args: {name: python-packages}
  given:
    commands:
      python3 -m pip install ...:
        then: {commands: {python3 -m pip list ...: '[{"name": "Flask", "version": "3.0"}]', python3 ... --outdated: "[]"}}
  changes: {changes: {flask: {old: "2.0", new: "3.0"}}, result: true, comment: ""}
  runs: [python3 -m pip install ... --upgrade -- Flask]
- {call: pip.is_installed, args: [flask], returns: true}
- {call: pip.upgrade_available, args: [flask], returns: true}
- {call: pip.list_freeze_parse, args: [fl], returns: {flask: "2.0"}}
- call: pip.upgrade
  given: {commands: {python3 -m pip install ... --upgrade -- Flask: {then: {commands: {python3 -m pip list ...: "[{\"name\": \"Flask\", \"version\": \"3.0\"}]"}}}}}
  returns: {changes: {flask: {old: "2.0", new: "3.0"}}, result: true, comment: ""}
  runs: [python3 -m pip install ... --upgrade -- Flask]
- call: pip.list_all_versions
  args: [flask]
  given: {commands: {python3 -m pip index ... flask: "flask (3.0)\nAvailable versions: 3.1rc1, 3.0, 2.0\n"}}
  returns: ["2.0", "3.0"]
