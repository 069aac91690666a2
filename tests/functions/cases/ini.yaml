given:
  files:
    /etc/app.ini: "; Ours\n[server]\nport = 80\nhost = web1\n\n[log]\nlevel = info\n"
cases:
- {call: ini.get_ini, args: [/etc/app.ini], returns: {server: {port: "80", host: web1}, log: {level: info}}}
- {call: ini.get_section, args: [/etc/app.ini, log], returns: {level: info}}
- {call: ini.get_option, args: [/etc/app.ini, server, port], returns: "80"}
- {call: ini.get_option, args: [/etc/app.ini, log, port], returns: null}
- call: ini.set_option
  args: [/etc/app.ini, {log: {level: debug}}]
  returns: {log: {level: {before: info, after: debug}}}
  files: {/etc/app.ini: "; Ours\n[server]\nport = 80\nhost = web1\n\n[log]\nlevel = debug\n"}
- call: ini.remove_option
  args: [/etc/app.ini, server, host]
  returns: web1
  files: {/etc/app.ini: "; Ours\n[server]\nport = 80\n\n[log]\nlevel = info\n"}
- call: ini.remove_section
  args: [/etc/app.ini, server]
  returns: {port: "80", host: web1}
  files: {/etc/app.ini: "; Ours\n[log]\nlevel = info\n"}
- state: ini.options_present
  args: {name: /etc/app.ini, sections: {server: {port: 8080, workers: 4}}}
  changes: {server: {port: {before: "80", after: "8080"}, workers: {before: null, after: "4"}}}
  files: {/etc/app.ini: "; Ours\n[server]\nport = 8080\nhost = web1\nworkers = 4\n\n[log]\nlevel = info\n"}
- state: ini.options_absent
  args: {name: /etc/app.ini, sections: {server: [host]}}
  changes: {server: {host: web1}}
  files: {/etc/app.ini: "; Ours\n[server]\nport = 80\n\n[log]\nlevel = info\n"}
- state: ini.sections_present
  args: {name: /etc/app.ini, sections: [cache]}
  changes: {cache: {before: null, after: {}}}
  files: {/etc/app.ini: "...level = info\n\n[cache]\n"}
- state: ini.sections_absent
  args: {name: /etc/app.ini, sections: [server]}
  changes: {server: {port: "80", host: web1}}
  files: {/etc/app.ini: "; Ours\n[log]\nlevel = info\n"}
