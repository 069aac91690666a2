given:
  commands:
    "rabbitmqctl -q export_definitions -": '{"users": [{"name": "shop", "password_hash": "c2FsdL7ekDhtRQzqi3e4IviIcGXk5avxMsL53M/Mf71Mul41", "hashing_algorithm": "rabbit_password_hashing_sha256", "tags": ["monitoring"]}], "vhosts": [{"name": "/"}], "permissions": [{"user": "shop", "vhost": "/", "configure": "", "write": ".*", "read": ".*"}], "policies": [{"vhost": "/", "name": "short", "pattern": "^jobs", "apply-to": "queues", "definition": {"max-length": 5}, "priority": 0}], "parameters": [{"vhost": "/", "component": "federation-upstream", "name": "origin", "value": {"uri": "amqp://far"}}]}'
    rabbitmq-plugins list -q -m: "rabbitmq_federation\nrabbitmq_management\n"
    rabbitmq-plugins list -q -m -e: "rabbitmq_federation\n"
    "rabbitmqctl list_queues ...": "jobs\t3\n"
cases:
- {call: rabbitmq.status, given: {commands: {rabbitmqctl status: "Status of node\n"}}, returns: Status of node}
- call: rabbitmq.cluster_status
  given: {commands: {rabbitmqctl cluster_status: "Cluster status\n"}}
  returns: Cluster status
- {call: rabbitmq.stop_app, returns: "", runs: [rabbitmqctl stop_app]}
- {call: rabbitmq.start_app, returns: "", runs: [rabbitmqctl start_app]}
- {call: rabbitmq.reset, returns: "", runs: [rabbitmqctl reset]}
- {call: rabbitmq.force_reset, returns: "", runs: [rabbitmqctl force_reset]}
- call: rabbitmq.join_cluster
  args: [mq1]
  returns: {Join: ""}
  runs: [rabbitmqctl stop_app, "rabbitmqctl join_cluster -- rabbit@mq1", rabbitmqctl start_app]
- call: rabbitmq.join_cluster
  args: [mq1]
  given: {commands: {"rabbitmqctl join_cluster ...": {status: 69, stderr: "Error: refused\n"}}}
  error: "RabbitMQ command failed: Error: refused"
  runs: [rabbitmqctl stop_app, "rabbitmqctl join_cluster -- rabbit@mq1", rabbitmqctl start_app]
- {call: rabbitmq.list_queues, returns: {jobs: ["3"]}}
- {call: rabbitmq.list_queues_vhost, args: [/], returns: {jobs: ["3"]}}
- {call: rabbitmq.list_users, returns: {shop: [monitoring]}}
- {call: rabbitmq.user_exists, args: [shop], returns: true}
- call: rabbitmq.add_user
  args: [blog, secret]
  returns: {Added: ""}
  runs: [{command: rabbitmqctl add_user -- blog, stdin: "secret\n"}]
- {call: rabbitmq.delete_user, args: [shop], returns: {Deleted: ""}, runs: [rabbitmqctl delete_user -- shop]}
- call: rabbitmq.change_password
  args: [shop, secret]
  returns: {Password Changed: ""}
  runs: [{command: rabbitmqctl change_password -- shop, stdin: "secret\n"}]
- {call: rabbitmq.change_password, args: [shop, "secret "], error: "the argument `password` may not be empty..."}
- call: rabbitmq.clear_password
  args: [shop]
  returns: {Password Cleared: ""}
  runs: [rabbitmqctl clear_password -- shop]
- {call: rabbitmq.check_password, args: [shop, secret], returns: true}
- {call: rabbitmq.check_password, args: [shop, wrong], returns: false}
- call: rabbitmq.set_user_tags
  args: [shop, administrator]
  returns: {"Tag(s) set": ""}
  runs: [rabbitmqctl set_user_tags -- shop administrator]
- call: rabbitmq.set_permissions
  args: [/, shop]
  returns: {Permissions Set: ""}
  runs: ["rabbitmqctl set_permissions -p / -- shop .* .* .*"]
- {call: rabbitmq.list_permissions, args: [/], returns: {shop: {configure: "", write: ".*", read: ".*"}}}
- {call: rabbitmq.list_user_permissions, args: [shop], returns: {/: {configure: "", write: ".*", read: ".*"}}}
- {call: rabbitmq.list_vhosts, returns: [/]}
- {call: rabbitmq.vhost_exists, args: [shop], returns: false}
- {call: rabbitmq.add_vhost, args: [shop], returns: {Added: ""}, runs: [rabbitmqctl add_vhost -- shop]}
- {call: rabbitmq.delete_vhost, args: [shop], returns: {Deleted: ""}, runs: [rabbitmqctl delete_vhost -- shop]}
- call: rabbitmq.list_policies
  returns: {/: {short: {pattern: "^jobs", apply_to: queues, definition: '{"max-length":5}', priority: "0"}}}
- {call: rabbitmq.policy_exists, args: [/, short], returns: true}
- call: rabbitmq.set_policy
  args: [/, all, ".*", {ha-mode: all}]
  returns: {Set: ""}
  runs: ['rabbitmqctl set_policy -p / --priority 0 --apply-to all -- all .* {"ha-mode":"all"}']
- call: rabbitmq.delete_policy
  args: [/, short]
  returns: {Deleted: ""}
  runs: [rabbitmqctl clear_policy -p / -- short]
- {call: rabbitmq.list_available_plugins, returns: [rabbitmq_federation, rabbitmq_management]}
- {call: rabbitmq.list_enabled_plugins, returns: [rabbitmq_federation]}
- {call: rabbitmq.plugin_is_enabled, args: [rabbitmq_management], returns: false}
- call: rabbitmq.enable_plugin
  args: [rabbitmq_management]
  returns: {Enabled: ""}
  runs: [rabbitmq-plugins enable rabbitmq_management]
- call: rabbitmq.disable_plugin
  args: [rabbitmq_federation]
  returns: {Disabled: ""}
  runs: [rabbitmq-plugins disable rabbitmq_federation]
- {call: rabbitmq.list_upstreams, returns: {origin: '{"uri":"amqp://far"}'}}
- {call: rabbitmq.upstream_exists, args: [origin], returns: true}
- call: rabbitmq.set_upstream
  args: [origin, "amqp://near"]
  returns: true
  runs: [{command: rabbitmqctl import_definitions, stdin: '..."value":{"uri":"amqp://near"}...'}]
- call: rabbitmq.delete_upstream
  args: [origin]
  returns: true
  runs: [rabbitmqctl clear_parameter -- federation-upstream origin]
- state: rabbitmq_user.present
  args: {name: blog, password: secret, perms: [{/: ["", ".*", ".*"]}]}
  given:
    commands:
      "rabbitmqctl set_permissions ...":
        then:
          commands:
            "rabbitmqctl -q export_definitions -": '{"users": [{"name": "blog", "password_hash": "c2FsdL7ekDhtRQzqi3e4IviIcGXk5avxMsL53M/Mf71Mul41", "hashing_algorithm": "rabbit_password_hashing_sha256", "tags": ["monitoring"]}], "permissions": [{"user": "blog", "vhost": "/", "configure": "", "write": ".*", "read": ".*"}]}'
  changes: {user: {old: "", new: blog}, perms: {new: {/: {configure: "", write: ".*", read: ".*"}}}}
  runs: [{command: rabbitmqctl add_user -- blog, stdin: "secret\n"}, "rabbitmqctl set_permissions -p / -- blog ... .* .*"]
- state: rabbitmq_user.absent
  args: {name: shop}
  given: {commands: {"rabbitmqctl delete_user ...": {then: {commands: {"rabbitmqctl -q export_definitions -": "{}"}}}}}
  changes: {name: {old: shop, new: ""}}
  runs: [rabbitmqctl delete_user -- shop]
- state: rabbitmq_vhost.present
  args: {name: shop}
  given:
    commands:
      "rabbitmqctl add_vhost ...":
        then: {commands: {"rabbitmqctl -q export_definitions -": '{"vhosts": [{"name": "shop"}]}'}}
  changes: {old: "", new: shop}
  runs: [rabbitmqctl add_vhost -- shop]
- state: rabbitmq_vhost.absent
  args: {name: /}
  given: {commands: {"rabbitmqctl delete_vhost ...": {then: {commands: {"rabbitmqctl -q export_definitions -": "{}"}}}}}
  changes: {old: /, new: ""}
  runs: [rabbitmqctl delete_vhost -- /]
- state: rabbitmq_policy.present
  args: {name: short, pattern: "^jobs", definition: '{"max-length": 5}', priority: 1}
  given:
    commands:
      "rabbitmqctl set_policy ...":
        then:
          commands:
            "rabbitmqctl -q export_definitions -": '{"policies": [{"vhost": "/", "name": "short", "pattern": "^jobs", "apply-to": "queues", "definition": {"max-length": 5}, "priority": 1}]}'
  changes: {old: "...", new: [Priority]}
  runs: ['rabbitmqctl set_policy -p / --priority 1 --apply-to queues -- short ^jobs {"max-length":5}']
- state: rabbitmq_policy.absent
  args: {name: short}
  given: {commands: {"rabbitmqctl clear_policy ...": {then: {commands: {"rabbitmqctl -q export_definitions -": "{}"}}}}}
  changes: {old: short, new: ""}
  runs: [rabbitmqctl clear_policy -p / -- short]
- state: rabbitmq_upstream.present
  args: {name: origin, uri: "amqp://shop:secret@far"}
  given:
    commands:
      rabbitmqctl import_definitions:
        then:
          commands:
            "rabbitmqctl -q export_definitions -": '{"parameters": [{"vhost": "/", "component": "federation-upstream", "name": "origin", "value": {"uri": "amqp://shop:secret@far"}}]}'
  changes: {old: {uri: "amqp://far"}, new: {uri: "amqp://shop:<redacted>@far"}}
  runs: [rabbitmqctl import_definitions]
- state: rabbitmq_upstream.absent
  args: {name: origin}
  given:
    commands: {"rabbitmqctl clear_parameter ...": {then: {commands: {"rabbitmqctl -q export_definitions -": "{}"}}}}
  changes: {old: origin, new: null}
  runs: [rabbitmqctl clear_parameter -- federation-upstream origin]
- state: rabbitmq_plugin.enabled
  args: {name: rabbitmq_management}
  given:
    commands:
      "rabbitmq-plugins enable ...": {then: {commands: {rabbitmq-plugins list -q -m -e: "rabbitmq_management\n"}}}
  changes: {old: "", new: rabbitmq_management}
  runs: [rabbitmq-plugins enable rabbitmq_management]
- state: rabbitmq_plugin.disabled
  args: {name: rabbitmq_federation}
  given: {commands: {"rabbitmq-plugins disable ...": {then: {commands: {rabbitmq-plugins list -q -m -e: ""}}}}}
  changes: {old: rabbitmq_federation, new: ""}
  runs: [rabbitmq-plugins disable rabbitmq_federation]
- state: rabbitmq_cluster.joined
  args: {name: cluster, host: mq1}
  given:
    commands:
      rabbitmqctl -q cluster_status --formatter json: '{"disk_nodes": ["rabbit@mq10"]}'
      "rabbitmqctl join_cluster ...":
        then: {commands: {rabbitmqctl -q cluster_status --formatter json: '{"disk_nodes": ["rabbit@mq1"]}'}}
  changes: {old: "", new: "rabbit@mq1"}
  runs: [rabbitmqctl stop_app, "rabbitmqctl join_cluster -- rabbit@mq1", rabbitmqctl start_app]
- state: rabbitmq_cluster.join
  args: {name: cluster, host: mq1}
  given: {commands: {rabbitmqctl -q cluster_status --formatter json: '{"disk_nodes": ["rabbit@mq1"]}'}}
  comment: Already in cluster
