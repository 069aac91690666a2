given:
  commands:
    atq: "7\tWed Mar  7 10:05:00 2040 a root\n"
    at -c 7: "#!/bin/sh\n# atrun uid=0 gid=0\n### SALT: clean-up\nrm /tmp/x\n"
    at 10:05: "job 7 at Wed Mar  7 10:05:00 2040\n"
    atrm 7: {then: {commands: {atq: ""}}}
cases:
- {call: at.atq, returns: {jobs: [{job: 7, date: "2040-03-07", time: "10:05:00", queue: a, user: root, tag: clean-up}]}}
- {call: at.at, args: ["10:05", rm, /tmp/x], kwargs: {tag: clean-up}, returns: {jobs: [{job: 7, ...: ...}]}, runs: [{command: "at 10:05", stdin: "### SALT: clean-up\nrm /tmp/x\n"}]}
- {call: at.atc, args: [7], returns: ...rm /tmp/x}
- {call: at.atrm, args: [all, clean-up], returns: {jobs: {removed: ["7"], tag: clean-up}}, runs: [atrm 7]}
- {call: at.jobcheck, kwargs: {hour: 10, year: 40}, returns: {jobs: [{job: 7, ...: ...}]}}
- {call: at.jobcheck, kwargs: {hour: 0}, returns: {jobs: [], note: ...}}
- {state: at.present, args: {name: rm /tmp/x, timespec: "10:05", user: alice}, changes: {job: 7, ...: ...}, runs: [{command: "at 10:05", runas: alice}], settles: false}
- {state: at.present, args: {name: rm /tmp/x, timespec: "10:05", tag: clean-up, unique_tag: true}, comment: atleast one job...}
- {state: at.watch, args: {name: rm /tmp/x, timespec: "10:05"}, watched: true, changes: {job: 7, ...: ...}, runs: ["at 10:05"]}
- {state: at.absent, args: {name: old, tag: clean-up}, changes: {removed: ["7"]}, runs: [atrm 7]}
- {state: at.absent, args: {name: old, tga: other}, result: false, comment: ...tga...}
