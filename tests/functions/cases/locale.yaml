given:
  files:
    /etc/debian_version: "12.5\n"
    /etc/default/locale: "LANG=C.UTF-8\nLC_TIME=C\n"
    /etc/locale.gen: "# de_DE.UTF-8 UTF-8\nen_US.UTF-8 UTF-8\n"
    /usr/share/i18n/SUPPORTED: "de_DE.UTF-8 UTF-8\nen_US.UTF-8 UTF-8\n"
  commands:
    locale -a: "C\nen_US.utf8\n"
    locale-gen de_DE.UTF-8: {then: {commands: {locale -a: "C\nde_DE.utf8\nen_US.utf8\n"}}}
cases:
- {call: locale.list_avail, returns: [C, en_US.utf8]}
- {call: locale.avail, args: [en_US.UTF-8], returns: true}
- {call: locale.get_locale, returns: C.UTF-8}
- {call: locale.set_locale, args: [en_US.UTF-8], returns: true, files: {/etc/default/locale: "LANG=\"en_US.UTF-8\"\nLC_TIME=C\n"}}
- call: locale.gen_locale
  args: [de_DE.UTF-8]
  returns: true
  runs: [locale-gen de_DE.UTF-8]
  files: &generated {/etc/locale.gen: "de_DE.UTF-8 UTF-8\nen_US.UTF-8 UTF-8\n"}
- state: locale.present
  args: {name: de_DE.UTF-8}
  changes: {locale: de_DE.UTF-8}
  runs: [locale-gen de_DE.UTF-8]
  files: *generated
- state: locale.present
  args: {name: de_DE.UTF-8}
  given: {commands: {locale-gen de_DE.UTF-8: 0}}
  predicts: {result: null}
  result: false
  comment: ...still does not list it
  runs: [locale-gen de_DE.UTF-8]
  files: *generated
- state: locale.system
  args: {name: en_US.UTF-8}
  machine: systemd
  given: {commands: {localectl ...: {then: {files: {/etc/default/locale: "LANG=en_US.UTF-8\nLC_TIME=C\n"}}}}}
  changes: {locale: en_US.UTF-8}
  runs: [localectl set-locale LANG=en_US.UTF-8 LC_TIME=C]
