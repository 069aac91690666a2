cases:
- {call: log.critical, args: [The disk is nearly full], returns: true}
- {call: log.debug, args: [The disk is nearly full], returns: true}
- {call: log.error, args: [The disk is nearly full], returns: true}
- {call: log.exception, args: [The disk is nearly full], returns: true}
- {call: log.info, args: [The disk is nearly full], returns: true}
- {call: log.warning, args: [The disk is nearly full], returns: true}
