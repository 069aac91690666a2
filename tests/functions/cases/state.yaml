given:
  opts: {cachedir: $MINION/cache}
  tree:
    top.sls: "base: {'web*': [motd]}"
    staging.sls: "base: {'*': [motd]}"
    motd.sls: "motd: {file.managed: [{name: /etc/motd}, {contents: Welcome}]}"
cases:
- call: state.apply
  args: [motd]
  returns: &applied {file_|-motd_|-/etc/motd_|-managed: {result: true, changes: {diff: New file}, ...: ...}}
  files: &motd {/etc/motd: "Welcome\n"}
- {call: state.apply, args: [nginx], returns: [...nginx...], retcode: 1}
- {call: state.highstate, returns: *applied, files: *motd}
- {call: state.sls, args: [motd], returns: *applied, files: *motd}
- {call: state.sls_id, args: [motd, motd], returns: *applied, files: *motd}
- {call: state.top, args: [staging.sls], returns: *applied, files: *motd}
- call: state.test
  args: [motd]
  returns: &predicted {file_|-motd_|-/etc/motd_|-managed: {result: null, changes: {newfile: /etc/motd}, ...: ...}}
- call: state.single
  args: [file.managed, /etc/motd]
  kwargs: {contents: Welcome}
  returns: {file_|-/etc/motd_|-/etc/motd_|-managed: {result: true, ...: ...}}
  files: *motd
- {call: state.high, args: [{motd: {file: [managed, {name: /etc/motd}, {contents: Welcome}]}}], returns: *applied, files: *motd}
- {call: state.low, args: [{state: file, fun: managed, name: /etc/motd, contents: Welcome}], returns: {result: true, ...: ...}, files: *motd}
- {call: state.template, args: [$MINION/tree/motd.sls], returns: *applied, files: *motd}
- {call: state.template_str, args: ["motd: {file.managed: [{name: /etc/motd}, {contents: Welcome}]}"], returns: *applied, files: *motd}

- {call: state.show_top, returns: {base: [motd]}}
- {call: state.show_states, returns: [motd]}
- {call: state.show_highstate, returns: &high {motd: {file: [{name: /etc/motd}, {contents: Welcome}, managed, ...], __sls__: motd, __env__: base}}}
- {call: state.show_sls, args: [motd], returns: *high}
- {call: state.show_lowstate, returns: &low [{state: file, fun: managed, name: /etc/motd, __id__: motd, ...: ...}]}
- {call: state.show_low_sls, args: [motd], returns: *low}
- {call: state.show_state_usage, returns: {base: {used: [motd], unused: [staging, top], count_all: 3, count_used: 1, count_unused: 2}}}
- {call: state.sls_exists, args: [motd], returns: true}
- {call: state.id_exists, args: [motd, motd], returns: true}
- {call: state.id_exists, args: [issue, motd], returns: false}
- {call: state.graph, args: [motd], returns: ...digraph...motd...}
- {call: state.graph_highstate, returns: ...digraph...motd...}

- {call: state.disable, args: [highstate], returns: {res: true, msg: "Info: highstate state disabled."}, files: {$MINION/grains: ...highstate...}}
- call: state.enable
  args: [highstate]
  given: &disabled {grains: {state_runs_disabled: [highstate]}}
  returns: {res: true, msg: "Info: highstate state enabled."}
  files: {$MINION/grains: "state_runs_disabled: []\n"}
- {call: state.list_disabled, given: *disabled, returns: [highstate]}
- {call: state.running, returns: []}
- call: state.clear_cache
  given: {files: {$MINION/cache/highstate.cache.p: ""}}
  returns: [highstate.cache.p]
  files: {$MINION/cache/highstate.cache.p: null}

# Salt keeps requests and pauses in MessagePack. This request is {default: {mods: motd, kwargs: {test: true}}}.
- {call: state.request, args: [motd], returns: *predicted, files: {$MINION/cache/req_state.p: {mode: "0600"}}}
- call: state.check_request
  given: &requested {files: {$MINION/cache/req_state.p: !!binary gadkZWZhdWx0gqRtb2RzpG1vdGSma3dhcmdzgaR0ZXN0ww==}}
  returns: {default: {mods: motd, kwargs: {test: true}}}
- {call: state.clear_request, given: *requested, returns: true, files: {$MINION/cache/req_state.p: null}}
- {call: state.run_request, given: *requested, returns: *applied, files: {/etc/motd: "Welcome\n", $MINION/cache/req_state.p: null}}

# The pause is {motd: {}}, and the kill is {motd: {kill: true}}.
- call: state.pause
  args: [20240301100000000000, motd]
  returns: null
  files: &paused {$MINION/cache/state_pause/20240301100000000000: !!binary gaRtb3RkgA==}
- call: state.soft_kill
  args: [20240301100000000000, motd]
  returns: null
  files: {$MINION/cache/state_pause/20240301100000000000: !!binary gaRtb3RkgaRraWxsww==}
- call: state.resume
  args: [20240301100000000000]
  given: {files: *paused}
  returns: null
  files: {$MINION/cache/state_pause/20240301100000000000: null}
- call: state.get_pauses
  given: {files: *paused, minion: {running: [{jid: "20240301100000000000"}]}}
  returns: {"20240301100000000000": {motd: {}}}

# A fake machine keeps no journal. The parity cases undo real runs.
- {call: state.history, returns: []}
- {call: state.undo, kwargs: {test: true}, error: this machine's history has no run to undo}
- call: state.orchestrate
  args: [stages]
  given: {tree: {stages.sls: "ping: {salt.function: [name: test.ping, tgt: '*']}"}}
  returns: {data: {web1: {salt_|-ping_|-test.ping_|-function: {result: true, ...: ...}}}, outputter: highstate, retcode: 0}
