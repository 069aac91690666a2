given: {minion: {fingerprints: {minion.pub: "5c:07:1e:9a", minion_master.pub: "b2:44:0d:f1"}}}
cases:
- {call: key.finger, returns: "5c:07:1e:9a"}
- {call: key.finger_master, returns: "b2:44:0d:f1"}
