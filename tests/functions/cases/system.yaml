cases:
- {call: system.get_computer_name, returns: web1}
- {call: system.get_system_date, returns: ... .../.../20...}
- {call: system.get_system_date_time, args: ["-0500"], returns: "20...-...-... ...:...:..."}
- {call: system.get_system_date_time, args: [9900], error: ...utc_offset...}
- {call: system.get_system_time, returns: "...:...:... ...M"}
- {call: system.halt, returns: "", runs: [halt]}
- {call: system.poweroff, returns: "", runs: [poweroff]}
- {call: system.reboot, args: [5], returns: "", runs: [shutdown -r 5]}
- {call: system.shutdown, returns: "", runs: [shutdown -h now]}
- {call: system.shutdown, args: [-c], error: ...one word...}
- call: system.set_system_date_time
  args: [2024, 3, 28, 12, 0, 0, 0]
  given: {commands: {hwclock --test --systohc: ""}}
  returns: true
  runs: [date --set=@1711627200, hwclock --systohc]
- {call: system.set_system_date_time, args: [2024, 2, 30], error: that is no time...}
- {call: system.set_system_time, args: ["3:04 PM"], returns: true, runs: [date --set=@...]}
- {call: system.set_system_date, args: ["2024-03-28"], returns: true, runs: [date --set=@171...]}
- {call: system.set_system_date, args: ["03/28/2024"], returns: true, runs: [date --set=@171...]}
- {call: system.has_settable_hwclock, given: {commands: {hwclock --test --systohc: ""}}, returns: true}
- {call: system.init, args: [3], returns: "", runs: [init 3]}
- {call: system.get_computer_desc, given: {files: {/etc/machine-info: "PRETTY_HOSTNAME=\"The \\\"shop\\\"\"\n"}}, returns: "The \"shop\""}
- call: system.set_computer_desc
  args: ["The \"shop\""]
  given: {files: {/etc/machine-info: "CHASSIS=vm\nPRETTY_HOSTNAME=old\n"}}
  returns: true
  files: {/etc/machine-info: "CHASSIS=vm\nPRETTY_HOSTNAME=\"The \\\"shop\\\"\"\n"}
- {call: system.set_computer_name, args: [not a name], error: "..."}
