machine: docker
given:
  files: {/srv/app.tar: TAR, /srv/app: {directory: true}}
  commands:
    (http) GET /version: '{"Version": "20.10.24+dfsg1", "ApiVersion": "1.41"}'
    (http) GET /containers/web/top: '{"Titles": ["PID", "CMD"], "Processes": [["700", "nginx"]]}'
    (http) GET /containers/web/changes: '[{"Kind": 1, "Path": "/run/nginx.pid"}]'
    (http) GET /containers/c0ffee/logs...: "\x01\0\0\0\0\0\0\x03up\n\x02\0\0\0\0\0\0\x05slow\n"
    (http) POST /containers/create...: '{"Id": "c0ffee", "Warnings": []}'
    (http) POST .../wait: '{"StatusCode": 0}'
    (http) POST /containers/web/stop...: &stops {then: {commands: {(http) GET /containers/web/json: '{"Name": "/web", "State": {}}'}}}
    (http) POST /containers/web/kill: *stops
    (http) POST /containers/web/pause: {then: {commands: {(http) GET /containers/web/json: &paused '{"Name": "/web", "State": {"Paused": true}}'}}}
    (http) POST /containers/old/start: {then: {commands: {(http) GET /containers/old/json: '{"Name": "/old", "State": {"Running": true}}'}}}
    docker exec web test -d /etc: 0
    docker exec web test ... /etc/app.tar: 1
cases:
- {call: docker.version, returns: {Version: 20.10.24+dfsg1, ApiVersion: "1.41", VersionInfo: ..., ApiVersionInfo: ...}}
- {call: docker.info, returns: {LoggingDriver: json-file, DefaultRuntime: runc}}
- {call: docker.ps, returns: {c0ffee: {Names: [/web]}}}
- {call: docker.list_containers, kwargs: {all: true}, returns: [web]}
- {call: docker.exists, args: [db], returns: false}
- {call: docker.state, args: [web], returns: running}
- {call: docker.state, args: [db], error: "...Error 404: No such object"}
- {call: docker.state, args: [../images/nginx], error: ...is not a name that Docker allows}
- {call: docker.pid, args: [web], returns: 700}
- {call: docker.port, args: [web, 80], returns: {80/tcp: [{HostIp: 0.0.0.0, HostPort: "8080"}]}}
- {call: docker.top, args: [web], returns: [{PID: "700", CMD: nginx}]}
- {call: docker.diff, args: [web], returns: {Added: [/run/nginx.pid]}}
- {call: docker.logs, args: [web], kwargs: {tail: 10}, returns: "up\nslow\n"}
- {call: docker.inspect, args: [data], returns: {Name: data}}
- {call: docker.inspect_container, args: [web], returns: {Id: c0ffee, ...: ...}}
- {call: docker.inspect_image, args: [nginx], returns: {Size_Human: 2.0 KiB, ...: ...}}
- {call: docker.inspect_network, args: [back], returns: {Name: back, Containers: ...}}
- {call: docker.inspect_volume, args: [data], returns: {Name: data}}
- call: docker.create
  args: [nginx, web]
  kwargs: {port_bindings: "8080:80", memory: 1g}
  returns: {Id: c0ffee, Warnings: [], Name: web, Time_Elapsed: ...}
  runs: [{command: "(http) POST /containers/create?name=web", stdin: '..."Memory": 1073741824, "PortBindings": {"80/tcp": [{"HostIp": "", "HostPort": "8080"}]}...'}]
- call: docker.run_container
  args: [nginx]
  kwargs: {command: nginx -t, auto_remove: true}
  returns: {ExitCode: 0, Logs: "up\nslow\n", ...: ...}
  runs: [(http) POST /containers/create, (http) POST /containers/c0ffee/start, (http) POST /containers/c0ffee/wait, "(http) DELETE /containers/c0ffee?force=1"]
- {call: docker.start, args: [old], returns: {result: true, state: {old: stopped, new: running}}, runs: [(http) POST /containers/old/start]}
- {call: docker.stop, args: [web, 30], returns: &stopped {result: true, state: {old: running, new: stopped}}, runs: ["(http) POST /containers/web/stop?t=30"]}
- {call: docker.kill, args: [web], returns: *stopped, runs: [(http) POST /containers/web/kill]}
- {call: docker.restart, args: [web], returns: {result: true, state: ..., restarted: true}, runs: ["(http) POST /containers/web/restart?t=10"]}
- {call: docker.pause, args: [web], returns: {result: true, state: {old: running, new: paused}}, runs: [(http) POST /containers/web/pause]}
- {call: docker.unpause, args: [web], returns: {result: false, state: ..., comment: Container 'web' already running}}
- {call: docker.signal, args: [web, SIGHUP], returns: true, runs: ["(http) POST /containers/web/kill?signal=SIGHUP"]}
- {call: docker.wait, args: [old, true], returns: {result: true, exit_status: {StatusCode: 0}, ...: ...}, runs: [(http) POST /containers/old/wait]}
- {call: docker.rm, args: [old], returns: [01d], runs: [(http) DELETE /containers/01d]}
- {call: docker.rm, args: [web], error: ...use force=True...}
- {call: docker.rename, args: [old, older], returns: true, runs: ["(http) POST /containers/old/rename?name=older"]}
- call: docker.run
  args: [web, nginx -t]
  given: &shell {commands: {/bin/sh -c ...: {stdout: "out\n", stderr: "err\n"}}}
  returns: out...
  runs: &inside ["/bin/sh -c 'docker exec web env -i PATH=... nginx -t'"]
- {call: docker.run_all, args: [web, nginx -t], returns: {retcode: 0, stdout: out, stderr: err, pid: ...}, runs: *inside, given: *shell}
- {call: docker.run_stdout, args: [web, nginx -t], returns: out, runs: *inside, given: *shell}
- {call: docker.run_stderr, args: [web, nginx -t], returns: err, runs: *inside, given: *shell}
- {call: docker.retcode, args: [web, nginx -t], returns: 0, runs: *inside, given: *shell}
- {call: docker.copy_from, args: [web, /etc/motd, /srv], returns: true, runs: ["docker cp --follow-link web:/etc/motd /srv/motd"]}
- {call: docker.cp, args: [web, /app.tar, /srv], error: ...already exists...}
- {call: docker.copy_to, args: [web, /srv/app.tar, /etc], returns: true, runs: ["docker cp --follow-link /srv/app.tar web:/etc/app.tar"]}
- {call: docker.images, returns: {"sha256:1ab": {RepoTags: ["nginx:latest"]}}}
- {call: docker.list_tags, returns: ["nginx:latest"]}
- {call: docker.resolve_image_id, args: [nginx], returns: "sha256:1ab"}
- {call: docker.resolve_tag, args: [nginx], returns: "nginx:latest"}
- {call: docker.dangling, returns: [1ab]}
- call: docker.pull
  args: [redis]
  given: {commands: {(http) POST /images/create...: &pulled '{"status": "Pull complete", "id": "f00"} {"status": "Status: Downloaded"}'}}
  returns: {Layers: {Pulled: [f00]}, Status: Downloaded, retcode: 0, Time_Elapsed: ...}
  runs: [&pull "(http) POST /images/create?fromImage=redis&tag=latest"]
- call: docker.push
  args: ["registry.example.com/app:1"]
  given: {commands: {(http) POST /images/...: &denied '{"errorDetail": {"message": "denied"}}'}}
  returns: {Errors: [denied], retcode: 1, Time_Elapsed: ...}
  retcode: 1
  runs: ["(http) POST /images/registry.example.com/app/push?tag=1"]
- {call: docker.tag, args: [nginx, web, v1], returns: true, runs: ["(http) POST /images/nginx/tag?repo=web&tag=v1"]}
- call: docker.rmi
  args: [nginx]
  given: &untagging
    commands: {(http) DELETE /images/...: {stdout: '[{"Untagged": "nginx:latest"}, {"Deleted": "sha256:1ab"}]', then: {commands: {(http) GET /images/nginx/json: 404}}}}
  returns: &untagged {Layers: ["sha256:1ab"], Tags: ["nginx:latest"], retcode: 0}
  runs: [(http) DELETE /images/nginx]
- call: docker.build
  args: [/srv/app, nginx]
  kwargs: {buildargs: {TOKEN: hunter2}}
  given: {commands: {docker build ...: "sha256:1ab\n"}}
  returns: {Id: 1ab, Image: ["nginx:latest"], Time_Elapsed: ...}
  runs: [{command: "docker build --quiet --tag=nginx:latest --build-arg=TOKEN -- /srv/app", env: {TOKEN: hunter2}}]
- {call: docker.load, args: [/srv/app.tar], returns: {Path: /srv/app.tar, Layers: [], Time_Elapsed: ...}, runs: ["(http) POST /images/load?quiet=1"]}
- call: docker.import
  args: [/srv/app.tar, app]
  given: {commands: {(http) POST /images/create...: '{"status": "sha256:2cd"}'}}
  returns: {Image: "app:latest", Id: "sha256:2cd", Time_Elapsed: ...}
  runs: ["(http) POST /images/create?repo=app&tag=latest&fromSrc=-"]
- call: docker.commit
  args: [web, kept]
  given: {commands: {(http) POST /commit...: '{"Id": "sha256:2cd"}'}}
  returns: {Id: "sha256:2cd", Time_Elapsed: ...}
  runs: ["(http) POST /commit?repo=kept&tag=latest&container=web"]
- {call: docker.save, args: [nginx, /srv/app.tar, true], returns: {Path: /srv/app.tar, Size: 3, Size_Human: 3 bytes, Time_Elapsed: ...}, runs: [docker save --output /srv/app.tar -- nginx]}
- {call: docker.prune, kwargs: {volumes: true}, returns: {volumes: ...}, runs: [(http) POST /volumes/prune]}
- call: docker.login
  given: &registries {pillar: {docker-registries: {registry.example.com: {username: ann, password: hunter2}}}}
  returns: &logged {retcode: 0, Errors: [], Results: {registry.example.com: true}}
  runs: [{command: docker login --username=ann --password-stdin -- registry.example.com, stdin: hunter2}]
- {call: docker.logout, given: *registries, returns: *logged, runs: [docker logout -- registry.example.com]}
- {call: docker.networks, returns: [{Name: back, Containers: {c0ffee: {Name: web}}, ...: ...}]}
- {call: docker.connected, args: [back], returns: [web]}
- call: docker.create_network
  args: [front]
  kwargs: {subnet: 10.2.0.0/24}
  given: {commands: {(http) POST /networks/create: '{"Id": "f07"}'}}
  returns: {Id: f07}
  runs: [{command: (http) POST /networks/create, stdin: '..."Config": [{"Subnet": "10.2.0.0/24"}]...'}]
- {call: docker.remove_network, args: [back], returns: true, runs: [(http) DELETE /networks/back]}
- call: docker.connect_container_to_network
  args: [web, back]
  kwargs: {aliases: www}
  returns: true
  runs: [{command: (http) POST /networks/back/connect, stdin: '{"Container": "web", "EndpointConfig": {"Aliases": ["www"]}}'}]
- {call: docker.disconnect_container_from_network, args: [web, back], returns: true, runs: [(http) POST /networks/back/disconnect]}
- {call: docker.volumes, returns: {Volumes: [{Name: data, Driver: local}]}}
- {call: docker.create_volume, args: [logs], given: {commands: {(http) POST /volumes/create: '{"Name": "logs"}'}}, returns: {Name: logs}, runs: [(http) POST /volumes/create]}
- {call: docker.remove_volume, args: [data], returns: true, runs: [(http) DELETE /volumes/data]}

- state: docker_container.running
  args: {name: site, image: nginx, port_bindings: ["8080:80"], restart_policy: always}
  given:
    commands:
      (http) POST /containers/site/start:
        then: {commands: {(http) GET /containers/site/json: '{"Id": "c0ffee", "Name": "/site", "Image": "sha256:1ab", "State": {"Running": true}, "NetworkSettings": {"Networks": {"bridge": {}}}}'}}
  changes: {container_id: {added: c0ffee}, state: {old: null, new: running}}
  comment: Created container 'site'
  runs: ["(http) POST /containers/create?name=site", (http) POST /containers/site/start]
- {state: docker_container.running, args: {name: web, image: nginx}, comment: Container 'web' is already configured as specified}
# The engine makes the same container of the request, so the old one stays.
- state: docker_container.running
  args: {name: web, image: nginx, oom_kill_disable: true}
  predicts: {result: null}
  runs: [(http) POST /containers/create, "(http) DELETE /containers/c0ffee?force=1&v=1"]
- state: docker_container.running
  args: {name: web, image: nginx, user: www-data}
  given: {commands: {(http) POST /containers/create: {status: 400, stdout: '{"message": "no such user"}'}}}
  predicts: {result: null, changes: {container: {Config: {User: {old: null, new: www-data}}}}}
  result: false
  comment: "...Error 400: no such user..."
  runs: [(http) POST /containers/create]
- {state: docker_container.running, args: {name: web, image: nginx, watch_action: SIGHUP}, watched: true, changes: {signal: SIGHUP}, runs: ["(http) POST /containers/web/kill?signal=SIGHUP"]}
- state: docker_container.run
  args: {name: check, image: nginx, command: nginx -t}
  changes: {ExitCode: 0, ...: ...}
  runs: ["(http) POST /containers/create?name=check", (http) POST /containers/c0ffee/start, (http) POST /containers/c0ffee/wait]
  settles: false
- {state: docker_container.stopped, args: {name: web}, given: {commands: {(http) POST /containers/c0ffee/stop: *stops}}, changes: {web: *stopped}, runs: [(http) POST /containers/c0ffee/stop]}
- {state: docker_container.stopped, args: {name: web}, given: {commands: {(http) GET /containers/web/json: *paused}}, result: false, comment: ...are paused...}
- state: docker_container.absent
  args: {name: old}
  given: {commands: {(http) DELETE /containers/01d: {then: {commands: {(http) GET /containers/old/json: 404}}}}}
  changes: {removed: [01d]}
  runs: [(http) DELETE /containers/01d]
- state: docker_image.present
  args: {name: redis}
  given: {commands: {(http) POST /images/create...: {stdout: *pulled, then: {commands: {(http) GET /images/redis/json: '{"Id": "sha256:2cd"}'}}}}}
  changes: {Status: Downloaded, ...: ...}
  runs: [*pull]
- {state: docker_image.present, args: {name: redis}, given: {commands: {(http) POST /images/...: *denied}}, predicts: {result: null}, result: false, comment: ...denied..., runs: [*pull]}
- {state: docker_image.present, args: {name: nginx}, watched: true, predicts: {result: null}, comment: ...there were no changes, runs: ["(http) POST /images/create?fromImage=nginx&tag=latest"]}
- {state: docker_image.absent, args: {name: nginx}, given: *untagging, changes: *untagged, runs: ["(http) DELETE /images/nginx:latest"]}
- state: docker_network.present
  args: {name: back, subnet: 10.2.0.0/24}
  given:
    commands:
      (http) POST /networks/create:
        then: {commands: {(http) GET /networks: '[{"Name": "back", "Driver": "bridge", "IPAM": {"Driver": "default", "Config": [{"Subnet": "10.2.0.0/24", "Gateway": "10.2.0.1"}]}}]'}}
  changes: {back: {IPAM: {Config: {old: [{Subnet: 10.1.0.0/24}], new: [{Subnet: 10.2.0.0/24}]}}}, recreated: true}
  runs: [(http) DELETE /networks/be7, (http) POST /networks/create]
- state: docker_network.absent
  args: {name: back}
  given: {commands: {(http) DELETE /networks/be7: {then: {commands: {(http) GET /networks: "[]"}}}}}
  changes: {removed: true}
  runs: [(http) DELETE /networks/be7]
- state: docker_volume.present
  args: {name: logs}
  given: {commands: {(http) POST /volumes/create: {stdout: '{"Name": "logs"}', then: {commands: {(http) GET /volumes: '{"Volumes": [{"Name": "logs"}]}'}}}}}
  changes: {created: {Name: logs}}
  runs: [(http) POST /volumes/create]
- {state: docker_volume.present, args: {name: data, driver: nfs}, result: false, comment: ...force is False...}
- state: docker_volume.absent
  args: {name: data}
  given: {commands: {(http) DELETE /volumes/data: {then: {commands: {(http) GET /volumes: '{"Volumes": null}'}}}}}
  changes: {removed: true}
  runs: [(http) DELETE /volumes/data]
