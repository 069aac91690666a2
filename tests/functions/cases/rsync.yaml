given:
  files: {/srv/build/index.html: "", /srv/www: {directory: true}, /etc/rsyncd.conf: "[site]\n"}
cases:
- {call: rsync.version, given: {commands: {rsync --version: "rsync  version 3.2.7  protocol version 32\n"}}, returns: 3.2.7}
- {call: rsync.config, returns: "[site]\n"}
- call: rsync.rsync
  args: [/srv/build/, "backup:/srv/www"]
  kwargs: {delete: true, exclude: [uploads], excludefrom: /etc/spared}
  returns: {retcode: 0, ...: ...}
  runs: ["rsync -avz --delete --exclude-from=/etc/spared --exclude=uploads -- /srv/build/ backup:/srv/www"]
- state: rsync.synchronized
  args: {name: /srv/www, source: /srv/build/, delete: true}
  given: {commands: {rsync ...: "natron: *deleting   old.js\nnatron: >f+++++++++ index.html\n\nsent 9 bytes  received 3 bytes\n"}}
  changes: {copied: index.html, deleted: old.js}
  comment: "- sent 9 bytes\n- received 3 bytes"
  runs: [rsync -avz --delete ... -- /srv/build/ /srv/www]
  settles: false
- {state: rsync.synchronized, args: {name: /srv/site, source: /srv/build/}, given: {programs: [rsync]}, result: false, comment: Destination directory...}
