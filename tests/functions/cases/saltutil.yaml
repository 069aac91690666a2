given:
  minion:
    running: [&job {jid: "20240301100000000000", fun: state.apply, pid: 4321}]
cases:
- {call: saltutil.running, returns: [*job]}
- {call: saltutil.is_running, args: [state.*], returns: [*job]}
- {call: saltutil.is_running, args: [pkg.*], returns: []}
- {call: saltutil.find_job, args: [20240301100000000000], returns: *job}
- call: saltutil.signal_job
  args: [20240301100000000000, 2]
  given:
    files: {/proc/4400/stat: "4400 (apt-get) S 4321 4321", /proc/4500/stat: "4500 (nginx) S 1 4500"}
  returns: Signal 2 sent to job 20240301100000000000 at pid 4321
  runs: [(signal) 2 4321, (signal) 2 4400]
- {call: saltutil.term_job, args: [20240301100000000000], returns: Signal 15 sent ..., runs: [(signal) 15 4321]}
- {call: saltutil.kill_job, args: [20240301100000000000], returns: Signal 9 sent ..., runs: [(signal) 9 4321]}
- {call: saltutil.kill_job, args: [1], returns: ""}
- {call: saltutil.term_all_jobs, returns: [Signal 15 sent ...], runs: [(signal) 15 4321]}
- {call: saltutil.kill_all_jobs, returns: [Signal 9 sent ...], runs: [(signal) 9 4321]}
- call: saltutil.clear_cache
  given:
    opts: {cachedir: $MINION/cache}
    files: {$MINION/cache/files/base/motd: Old, $MINION/cache/jobs/1: Kept}
  returns: true
  files: {$MINION/cache/files: null, $MINION/cache/jobs/1: Kept}
- {call: saltutil.clear_job_cache, returns: true}
- {call: saltutil.regen_keys, returns: null, sends: [{renew_keys: {}}]}
- {call: saltutil.revoke_auth, given: {master: {revoke_auth: true}}, returns: true, sends: [{revoke_auth: {preserve_minion_cache: false}}]}
- {call: saltutil.refresh_pillar, kwargs: {wait: true}, returns: true}
- {call: saltutil.pillar_refresh, returns: true}
- {call: saltutil.refresh_grains, returns: true}
- {call: saltutil.refresh_modules, returns: true}
- {call: saltutil.refresh_matchers, returns: true}
- {call: saltutil.refresh_beacons, returns: true}
- call: saltutil.cmd
  args: [db*, test.ping]
  given: {opts: {__role: master}, master: {_gather: {db1: {ret: true}, db2: {failed: true, reason: No response}}}}
  returns: {db1: {ret: true}}
- call: saltutil.runner
  args: [manage.up]
  given: {opts: {__role: master}, master: {_runner: {success: true, return: [db1]}}}
  returns: [db1]
- {call: saltutil.runner, args: [manage.up], error: ...only on the master...}
- call: saltutil.wheel
  args: [key.list_all]
  given: {opts: {__role: master}, master: {_wheel: {success: true, return: {minions: [db1]}}}}
  returns: {success: true, return: {minions: [db1]}}
- call: saltutil.list_extmods
  given: {opts: {extension_modules: $MINION/extmods}, files: {$MINION/extmods/modules/app.py: ""}}
  returns: {modules: [app]}

# These only copy the Python. With `refresh` off, nothing loads it.
- call: saltutil.sync_all
  kwargs: {refresh: false}
  given: {tree: {_modules/app.py: "", _states/app.py: ""}}
  returns: {modules: [modules.app], states: [states.app], grains: [], ...: ...}
- state: saltutil.sync_all
  args: {refresh: false}
  given: {tree: {_modules/app.py: ""}}
  changes: {modules: [modules.app]}
- {call: saltutil.sync_beacons, kwargs: {refresh: false}, given: {tree: {_beacons/app.py: ""}}, returns: [beacons.app]}
- {state: saltutil.sync_beacons, args: {refresh: false}, given: {tree: {_beacons/app.py: ""}}, changes: {beacons: [beacons.app]}}
- {call: saltutil.sync_engines, kwargs: {refresh: false}, given: {tree: {_engines/app.py: ""}}, returns: [engines.app]}
- {state: saltutil.sync_engines, args: {refresh: false}, given: {tree: {_engines/app.py: ""}}, changes: {engines: [engines.app]}}
- {call: saltutil.sync_executors, kwargs: {refresh: false}, given: {tree: {_executors/app.py: ""}}, returns: [executors.app]}
- {state: saltutil.sync_executors, args: {refresh: false}, given: {tree: {_executors/app.py: ""}}, changes: {executors: [executors.app]}}
- {call: saltutil.sync_grains, kwargs: {refresh: false}, given: {tree: {_grains/app.py: ""}}, returns: [grains.app]}
- {state: saltutil.sync_grains, args: {refresh: false}, given: {tree: {_grains/app.py: ""}}, changes: {grains: [grains.app]}}
- {call: saltutil.sync_log_handlers, kwargs: {refresh: false}, given: {tree: {_log_handlers/app.py: ""}}, returns: [log_handlers.app]}
- {state: saltutil.sync_log_handlers, args: {refresh: false}, given: {tree: {_log_handlers/app.py: ""}}, changes: {log_handlers: [log_handlers.app]}}
- {call: saltutil.sync_matchers, kwargs: {refresh: false}, given: {tree: {_matchers/app.py: ""}}, returns: [matchers.app]}
- {state: saltutil.sync_matchers, args: {refresh: false}, given: {tree: {_matchers/app.py: ""}}, changes: {matchers: [matchers.app]}}
- {call: saltutil.sync_modules, kwargs: {refresh: false}, given: {tree: {_modules/app.py: ""}}, returns: [modules.app]}
- {state: saltutil.sync_modules, args: {refresh: false}, given: {tree: {_modules/app.py: ""}}, changes: {modules: [modules.app]}}
- {call: saltutil.sync_output, kwargs: {refresh: false}, given: {tree: {_output/app.py: ""}}, returns: [output.app]}
- {state: saltutil.sync_output, args: {refresh: false}, given: {tree: {_output/app.py: ""}}, changes: {output: [output.app]}}
- {call: saltutil.sync_outputters, kwargs: {refresh: false}, given: {tree: {_output/app.py: ""}}, returns: [output.app]}
- {state: saltutil.sync_outputters, args: {refresh: false}, given: {tree: {_output/app.py: ""}}, changes: {outputters: [output.app]}}
- {call: saltutil.sync_pillar, kwargs: {refresh: false}, given: {tree: {_pillar/app.py: ""}}, returns: [pillar.app]}
- {state: saltutil.sync_pillar, args: {refresh: false}, given: {tree: {_pillar/app.py: ""}}, changes: {pillar: [pillar.app]}}
- {call: saltutil.sync_proxymodules, kwargs: {refresh: false}, given: {tree: {_proxy/app.py: ""}}, returns: [proxy.app]}
- {state: saltutil.sync_proxymodules, args: {refresh: false}, given: {tree: {_proxy/app.py: ""}}, changes: {proxymodules: [proxy.app]}}
- {call: saltutil.sync_renderers, kwargs: {refresh: false}, given: {tree: {_renderers/app.py: ""}}, returns: [renderers.app]}
- {state: saltutil.sync_renderers, args: {refresh: false}, given: {tree: {_renderers/app.py: ""}}, changes: {renderers: [renderers.app]}}
- {call: saltutil.sync_returners, kwargs: {refresh: false}, given: {tree: {_returners/app.py: ""}}, returns: [returners.app]}
- {state: saltutil.sync_returners, args: {refresh: false}, given: {tree: {_returners/app.py: ""}}, changes: {returners: [returners.app]}}
- {call: saltutil.sync_sdb, kwargs: {refresh: false}, given: {tree: {_sdb/app.py: ""}}, returns: [sdb.app]}
- {state: saltutil.sync_sdb, args: {refresh: false}, given: {tree: {_sdb/app.py: ""}}, changes: {sdb: [sdb.app]}}
- {call: saltutil.sync_serializers, kwargs: {refresh: false}, given: {tree: {_serializers/app.py: ""}}, returns: [serializers.app]}
- {state: saltutil.sync_serializers, args: {refresh: false}, given: {tree: {_serializers/app.py: ""}}, changes: {serializers: [serializers.app]}}
- {call: saltutil.sync_states, kwargs: {refresh: false}, given: {tree: {_states/app.py: ""}}, returns: [states.app]}
- {state: saltutil.sync_states, args: {refresh: false}, given: {tree: {_states/app.py: ""}}, changes: {states: [states.app]}}
- {call: saltutil.sync_utils, kwargs: {refresh: false}, given: {tree: {_utils/app.py: ""}}, returns: [utils.app]}
- {state: saltutil.sync_utils, args: {refresh: false}, given: {tree: {_utils/app.py: ""}}, changes: {utils: [utils.app]}}
