given:
  programs: [nano, vim, ed]
  files:
    /etc/debian_version: "12.5\n"
    /var/lib/dpkg/alternatives/editor: "manual\n/usr/bin/editor\n\n/usr/bin/nano\n40\n/usr/bin/vim\n50\n\n"
    /etc/alternatives/editor: {link: /usr/bin/nano}
    /usr/bin/editor: {link: /etc/alternatives/editor}
  commands:
    update-alternatives --display editor: "editor - manual mode\n"
    update-alternatives --install /usr/bin/editor editor /usr/bin/ed 10:
      then:
        files:
          /var/lib/dpkg/alternatives/editor: "manual\n/usr/bin/editor\n\n/usr/bin/ed\n10\n/usr/bin/nano\n40\n/usr/bin/vim\n50\n\n"
    update-alternatives --remove editor /usr/bin/nano:
      then:
        files:
          /var/lib/dpkg/alternatives/editor: "auto\n/usr/bin/editor\n\n/usr/bin/vim\n50\n\n"
          /etc/alternatives/editor: {link: /usr/bin/vim}
    update-alternatives --set editor /usr/bin/vim:
      stdout: "using /usr/bin/vim\n"
      then: {files: {/etc/alternatives/editor: {link: /usr/bin/vim}}}
    update-alternatives --auto editor:
      stdout: "using /usr/bin/vim\n"
      then:
        files: {/var/lib/dpkg/alternatives/editor: "auto\n/usr/bin/editor\n\n/usr/bin/nano\n40\n/usr/bin/vim\n50\n\n"}
cases:
- {call: alternatives.display, args: [editor], returns: editor - manual mode}
- {call: alternatives.show_link, args: [editor], returns: /usr/bin/editor}
- {call: alternatives.show_current, args: [editor], returns: /usr/bin/nano}
- {call: alternatives.show_current, args: [pager], returns: false}
- {call: alternatives.check_exists, args: [editor, /usr/bin/vim], returns: true}
- {call: alternatives.check_installed, args: [editor, /usr/bin/vim], returns: false}
- call: alternatives.install
  args: [editor, /usr/bin/editor, /usr/bin/ed, 10]
  returns: ""
  runs: [update-alternatives --install /usr/bin/editor editor /usr/bin/ed 10]
- {call: alternatives.remove, args: [editor, /usr/bin/nano], returns: "", runs: [update-alternatives --remove editor /usr/bin/nano]}
- {call: alternatives.set, args: [editor, /usr/bin/vim], returns: using /usr/bin/vim, runs: [update-alternatives --set editor /usr/bin/vim]}
- {call: alternatives.auto, args: [editor], returns: using /usr/bin/vim, runs: [update-alternatives --auto editor]}
- state: alternatives.install
  args: {name: editor, link: /usr/bin/editor, path: /usr/bin/ed, priority: 10}
  changes: {name: editor, link: /usr/bin/editor, path: /usr/bin/ed, priority: 10}
  runs: [update-alternatives --install /usr/bin/editor editor /usr/bin/ed 10]
- state: alternatives.remove
  args: {name: editor, path: /usr/bin/nano}
  changes: {path: /usr/bin/vim}
  runs: [update-alternatives --remove editor /usr/bin/nano]
- state: alternatives.set
  args: {name: editor, path: /usr/bin/vim}
  changes: {path: /usr/bin/vim}
  runs: [update-alternatives --set editor /usr/bin/vim]
- state: alternatives.set
  args: {name: editor, path: /usr/bin/emacs}
  result: false
  comment: Alternative /usr/bin/emacs for editor doesn't exist
- state: alternatives.auto
  args: {name: editor}
  changes: {result: using /usr/bin/vim}
  runs: [update-alternatives --auto editor]
# Removing the last path is a change too.
- state: alternatives.remove
  args: {name: editor, path: /usr/bin/nano}
  given:
    files: {/var/lib/dpkg/alternatives/editor: "auto\n/usr/bin/editor\n\n/usr/bin/nano\n40\n\n"}
    commands:
      update-alternatives --remove ...:
        then: {files: {/var/lib/dpkg/alternatives/editor: null, /etc/alternatives/editor: null}}
  changes: {path: null}
  # As in Salt, it fails for a name that has no alternatives.
  settles: false
  runs: [update-alternatives --remove editor /usr/bin/nano]
