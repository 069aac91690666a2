given:
  tree:
    tzdata.seed: "tzdata tzdata/Areas select Europe\n"
    tzdata.jinja: "tzdata tzdata/Areas select {{ area }}\n"
  commands:
    debconf-get-selections: "# Area\ntzdata\ttzdata/Areas\tselect\tEtc\ntzdata\ttzdata/Zones\tselect\t\n"
cases:
- {call: debconf.get_selections, kwargs: {fetchempty: false}, returns: {tzdata: [[tzdata/Areas, select, Etc]]}}
- {call: debconf.show, args: [tzdata], returns: [[tzdata/Areas, select, Etc], [tzdata/Zones, select, ""]]}
- call: debconf.set
  args: [tzdata, tzdata/Areas, select, Europe]
  returns: true
  runs: &europe [{command: debconf-set-selections, stdin: "tzdata tzdata/Areas select Europe\n"}]
- {call: debconf.set, args: [tzdata, tzdata/Areas, select, "a\nb"], error: ...line break...}
- {call: debconf.set_file, args: ["salt://tzdata.seed"], returns: true, runs: *europe}
- {call: debconf.set_template, args: ["salt://tzdata.jinja", jinja, {area: Europe}], returns: true, runs: *europe}
- state: debconf.set
  args: {name: tzdata, data: {tzdata/Areas: {type: select, value: Europe}}}
  given:
    commands:
      debconf-communicate: "0 Etc\n"
      debconf-set-selections: {then: {commands: {debconf-communicate: "0 Europe\n"}}}
  predicts: {changes: {tzdata/Areas: "New value: Europe"}}
  changes: {tzdata/Areas: Europe}
  runs: *europe
- state: debconf.set
  args: {name: mysql, data: {mysql/root: {type: password, value: s3cret}}}
  given:
    commands:
      debconf-communicate: "10 mysql/root doesn't exist\n"
      debconf-set-selections: {then: {commands: {debconf-communicate: "0 s3cret\n"}}}
  changes: {mysql/root: (password hidden)}
  runs: [{command: debconf-set-selections, stdin: "mysql mysql/root password s3cret\n"}]
- {state: debconf.set_file, args: {source: "salt://tzdata.seed"}, predicts: {result: null}, runs: *europe, settles: false}
