given:
  commands:
    python3 -m venv ...:
      then:
        commands:
          /srv/app/bin/python -m pip freeze ...: "pip==23.0\n"
          /srv/app/bin/python -m pip list ...: "[]"
          /srv/app/bin/python -m pip install ...:
            then:
              commands:
                /srv/app/bin/python -m pip freeze ...: "flask==3.0\npip==23.0\n"
                /srv/app/bin/python -m pip list ...: '[{"name": "flask", "version": "3.0"}]'
cases:
- {call: virtualenv.create, args: [/srv/app], returns: {retcode: 0, ...: ...}, runs: [python3 -m venv /srv/app]}
# What was left half made would pass for finished.
- call: virtualenv.create
  args: [/srv/app]
  given: {commands: {virtualenv ...: {status: 1, then: {files: {/srv/app/bin/python: ""}}}}}
  returns: {retcode: 1, ...: ...}
  retcode: 1
  runs: [virtualenv /srv/app]
  files: {/srv/app: null}
- state: virtualenv.manage
  args: {name: /srv/app, system_site_packages: true}
  changes: {new: ""}
  runs: [python3 -m venv --system-site-packages /srv/app]
- state: virtualenv.managed
  args: {name: /srv/app, pip_pkgs: [flask], user: alice}
  changes: {new: "", packages: {new: [flask==3.0], old: ""}}
  runs: [{command: python3 -m venv /srv/app, runas: alice}, {command: .../srv/app/bin/python -m pip install ... flask, runas: alice}]
