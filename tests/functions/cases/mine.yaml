given:
  pillar: {mine_functions: {os: [{mine_function: grains.get}, os], no.such: []}}
  master: {_mine: true, _mine_delete: true, _mine_flush: true, _mine_get: {db1: Debian, web1: Debian}}
cases:
- {call: mine.get, args: ["*", os], returns: {db1: Debian, web1: Debian}, sends: [{_mine_get: {tgt: "*", fun: os, tgt_type: glob}}]}
- {call: mine.get, args: ["*", os], kwargs: {exclude_minion: true}, returns: {db1: Debian}}
- {call: mine.send, args: [grains.get, os], returns: true, sends: [{_mine: {data: {grains.get: Debian}, clear: false}}]}
- {call: mine.update, returns: true, sends: [{_mine: {data: {os: Debian}, clear: false}}]}
- {call: mine.valid, returns: {os: {grains.get: [os]}}}
- {call: mine.delete, args: [os], returns: true, sends: [{_mine_delete: {fun: os}}]}
- {call: mine.flush, returns: true, sends: [{_mine_flush: {}}]}
