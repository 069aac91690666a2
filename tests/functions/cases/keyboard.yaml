given:
  files: {/etc/default/keyboard: "XKBMODEL=\"pc105\"\nXKBLAYOUT=\"us\"\n"}
  commands:
    setxkbmap -query: "model:      pc105\nlayout:     us\n"
    setxkbmap de: {then: {commands: {setxkbmap -query: "layout:     de\n"}}}
cases:
- {call: keyboard.get_sys, returns: us}
- {call: keyboard.set_sys, args: [de], returns: de, files: {/etc/default/keyboard: "XKBMODEL=\"pc105\"\nXKBLAYOUT=de\n"}}
- {call: keyboard.get_x, returns: us}
- {call: keyboard.set_x, args: [de], returns: de, runs: [setxkbmap de]}
- {state: keyboard.system, args: {name: de}, changes: {layout: de}, files: {/etc/default/keyboard: "...XKBLAYOUT=de\n"}}
- state: keyboard.system
  machine: [redhat, systemd]
  args: {name: de}
  given:
    commands:
      localectl status: "   VC Keymap: us\n"
      localectl set-keymap de: {then: {commands: {localectl status: "   VC Keymap: de\n"}}}
  changes: {layout: de}
  runs: [localectl set-keymap de]
- {state: keyboard.xorg, args: {name: de}, changes: {layout: de}, runs: [setxkbmap de]}
