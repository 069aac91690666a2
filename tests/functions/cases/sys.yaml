cases:
- {call: sys.doc, args: [file.basename], returns: {file.basename: What follows the last slash...}}
- {call: sys.state_doc, args: [file.exists], returns: {file: ..., file.exists: Fails unless a path exists...}}
- {call: sys.list_functions, args: [publish], returns: [publish.full_data, publish.publish, publish.runner]}
- {call: sys.list_modules, args: [ip*], returns: [iptables]}
- {call: sys.list_state_functions, args: [host], returns: [host.absent, host.only, host.present]}
- {call: sys.list_state_modules, args: [ssh*], returns: [ssh_auth, ssh_known_hosts]}
- {call: sys.argspec, args: [environ.get], returns: {environ.get: {args: [key, default], defaults: [""], varargs: null, kwargs: null}}}
- {call: sys.state_argspec, args: [file.exists], returns: {file.exists: {args: [name], defaults: null, ...: ...}}}
- {call: sys.reload_modules, returns: true}
