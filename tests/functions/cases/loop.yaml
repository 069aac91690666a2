cases:
- state: loop.until_no_eval
  args: {name: file.file_exists, args: [/srv/ready], expected: true}
  given: {commands: {"(sleep) 1": {then: {files: {/srv/ready: ""}}}}}
  comment: Call provided the expected results in 2 attempts
  predicts: {result: null}
  runs: ["(sleep) 1"]
  files: {/srv/ready: ""}
- state: loop.until_no_eval
  args: {name: grains.items, compare_operator: data.subdict_match, expected: "roles:web"}
  predicts: {result: null}
- state: loop.until_no_eval
  args: {name: test.ping, expected: false, timeout: 2}
  result: false
  comment: Call did not produce the expected result after 3 attempts
  predicts: {result: null}
  runs: ["(sleep) 1", "(sleep) 1"]
- state: loop.until
  args: {name: grains.get, m_args: [roles], condition: "len(m_ret) == 1 and m_ret[0] is not None"}
  comment: Condition ... was met
  predicts: {result: null}
