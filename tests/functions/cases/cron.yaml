given:
  commands:
    crontab -l: &table |
      # Lines below here are managed by Salt, do not edit
      MAILTO=ops
      # SALT_CRON_IDENTIFIER:backup
      0 3 * * * /usr/bin/backup
      @reboot /usr/bin/warm
cases:
- {call: cron.raw_cron, args: [root], returns: *table}
- call: cron.list_tab
  args: [root]
  returns: &listed
    pre: []
    env: [{name: MAILTO, value: ops}]
    crons: [{minute: "0", hour: "3", daymonth: "*", month: "*", dayweek: "*", identifier: backup, cmd: /usr/bin/backup, ...: ...}]
    special: [{spec: "@reboot", cmd: /usr/bin/warm, identifier: null, comment: null, commented: false}]
- {call: cron.ls, args: [root], returns: *listed}
- {call: cron.get_entry, args: [root, backup], returns: {cmd: /usr/bin/backup, hour: "3", ...: ...}}
- {call: cron.get_entry, args: [root, restore], returns: false}
- call: cron.set_job
  args: [root, "30", "4", "*", "*", "*", /usr/bin/report]
  returns: new
  runs: [{command: crontab -, stdin: "...backup\n30 4 * * * /usr/bin/report\n@reboot /usr/bin/warm\n"}]
- {call: cron.set_job, args: [root, "61", "4", "*", "*", "*", /usr/bin/report], error: ...`minute` must be...}
- call: cron.set_special
  args: [root, "@daily", /usr/bin/report]
  returns: new
  runs: [{command: crontab -, stdin: "...warm\n@daily /usr/bin/report\n"}]
- call: cron.rm_job
  args: [root, /usr/bin/backup]
  kwargs: {identifier: backup}
  returns: removed
  runs: &without_backup [{command: crontab -, stdin: "...MAILTO=ops\n@reboot /usr/bin/warm\n"}]
- {call: cron.rm, args: [root, /usr/bin/backup], kwargs: {identifier: backup}, returns: removed, runs: *without_backup}
- {call: cron.rm_job, args: [root, /usr/bin/report], returns: absent}
- {call: cron.rm_special, args: [root, /usr/bin/warm], returns: removed, runs: [{command: crontab -, stdin: "...* /usr/bin/backup\n"}]}
- {call: cron.set_env, args: [root, MAILTO, alice], returns: updated, runs: [{command: crontab -, stdin: "...edit\nMAILTO=alice\n#..."}]}
- {call: cron.rm_env, args: [root, MAILTO], returns: removed, runs: [{command: crontab -, stdin: "...edit\n# SALT..."}]}
- call: cron.write_cron_file
  args: [alice, /srv/crontab]
  given: {files: {/srv/crontab: "@daily /usr/bin/report\n"}}
  returns: true
  runs: [{command: crontab -u alice -, stdin: "@daily /usr/bin/report\n"}]
- state: cron.present
  args: {name: /usr/bin/report, user: alice, identifier: report, minute: 30, hour: 4}
  given:
    commands:
      crontab -u alice -l: {status: 1, stderr: no crontab for alice}
      crontab -u alice -:
        then:
          commands:
            crontab -u alice -l: &report |
              # Lines below here are managed by Salt, do not edit
              # SALT_CRON_IDENTIFIER:report
              30 4 * * * /usr/bin/report
  changes: {alice: /usr/bin/report}
  runs: [{command: crontab -u alice -, stdin: *report}]
# A table that cannot be read is not taken for an empty one.
- state: cron.present
  args: {name: /usr/bin/report}
  given: {commands: {crontab -l: {status: 1, stderr: Permission denied}}}
  result: false
- state: cron.absent
  args: {name: /usr/bin/backup, identifier: backup}
  given: &emptied {commands: {crontab -: {then: {commands: {crontab -l: ""}}}}}
  changes: {root: /usr/bin/backup}
  runs: *without_backup
- state: cron.env_present
  args: {name: MAILTO, value: alice}
  given:
    commands:
      crontab -: {then: {commands: {crontab -l: "# Lines below here are managed by Salt, do not edit\nMAILTO=alice\n"}}}
  changes: {root: MAILTO}
  runs: [{command: crontab -, stdin: "...edit\nMAILTO=alice\n#..."}]
- state: cron.env_absent
  args: {name: MAILTO}
  given: *emptied
  changes: {root: MAILTO}
  runs: [{command: crontab -, stdin: "...edit\n# SALT..."}]
- state: cron.file
  args: {name: "salt://crontab"}
  given:
    tree: {crontab: "@daily /usr/bin/report\n"}
    commands: {crontab -: {then: {commands: {crontab -l: "@daily /usr/bin/report\n"}}}}
  changes: {diff: "...+@daily /usr/bin/report\n"}
  runs: [{command: crontab -, stdin: "@daily /usr/bin/report\n"}]
