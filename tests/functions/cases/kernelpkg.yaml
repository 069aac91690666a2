machine: apt
given:
  commands:
    dpkg-query -W ...: |
      install ok installed linux-image-6.1.0-9-amd64 6.1.27-1 amd64
      install ok installed linux-image-6.1.0-18-amd64 6.1.76-1 amd64
      install ok installed linux-image-6.1.0-20-amd64 6.1.85-1 amd64
      install ok installed linux-image-6.1.0-30-cloud-amd64 6.1.124-1 amd64
    apt-cache -q policy -- linux-image-amd64: "linux-image-amd64:\n  Candidate: 6.1.90-1\n  Version table:\n     6.1.90-1 500\n"
    apt-cache -q policy -- linux-image-6.1.0-21-amd64: "linux-image-6.1.0-21-amd64:\n  Candidate: 6.1.90-1\n  Version table:\n     6.1.90-1 500\n"
    apt-cache depends linux-image-amd64: "linux-image-amd64\n  Depends: linux-image-6.1.0-21-amd64\n"
    apt-get ... install ...: {then: {commands: {dpkg-query -W ...: "install ok installed linux-image-6.1.0-21-amd64 6.1.90-1 amd64\n"}}}
    apt-get ... purge ...: {then: {commands: {dpkg-query -W ...: ""}}}
cases:
- {call: kernelpkg.active, returns: 6.1.0-18-amd64}
- {call: kernelpkg.list_installed, returns: [6.1.0-9-amd64, 6.1.0-18-amd64, 6.1.0-20-amd64]}
- call: kernelpkg.list_installed
  machine: dnf
  given: {commands: {rpm -qa ...: "kernel 5.14.0-427.el9 x86_64\nkernel 5.14.0-70.el9 x86_64\n"}}
  returns: [5.14.0-70.el9, 5.14.0-427.el9]
- {call: kernelpkg.latest_installed, returns: 6.1.0-20-amd64}
- {call: kernelpkg.latest_available, returns: 6.1.0-21-amd64}
- {call: kernelpkg.needs_reboot, returns: true}
- {call: kernelpkg.upgrade_available, returns: true}
- call: kernelpkg.upgrade
  returns: {upgrades: ..., active: 6.1.0-18-amd64, latest_installed: 6.1.0-21-amd64, reboot_requested: false, reboot_required: true}
  runs: [apt-get ... install ...linux-image-6.1.0-21-amd64]
- {call: kernelpkg.remove, args: [6.1.0-9-amd64], returns: {removed: [linux-image-6.1.0-9-amd64]}, runs: [apt-get ... purge ...linux-image-6.1.0-9-amd64]}
- {call: kernelpkg.remove, args: [6.1.0-18-amd64], error: Active kernel cannot be removed}
- {call: kernelpkg.cleanup, returns: {removed: [linux-image-6.1.0-9-amd64]}, runs: [apt-get ... purge ...linux-image-6.1.0-9-amd64]}
- state: kernelpkg.latest_installed
  args: {name: kernel}
  changes: {linux-image-6.1.0-21-amd64: {old: "", new: 6.1.90-1}, ...: ...}
  runs: [apt-get ... install ...linux-image-6.1.0-21-amd64]
- state: kernelpkg.latest_active
  args: {name: kernel, at_time: 1}
  changes: {kernel: {old: 6.1.0-18-amd64, new: 6.1.0-20-amd64}}
  runs: [shutdown -r ...1]
  settles: false
- {state: kernelpkg.latest_wait, args: {name: kernel}, watched: true, changes: {kernel: ...}, runs: [shutdown -r now]}
- {state: kernelpkg.latest_wait, args: {name: kernel}}
