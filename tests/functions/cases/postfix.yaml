given:
  files:
    /etc/postfix/main.cf: "# Mail\nmynetworks = a,\n  b\nbiff = no\n"
    /etc/postfix/master.cf: "smtp inet n - y - - smtpd\n  -o a=b\n"
  commands:
    mailq: "-Queue ID-  --Size-- ----Arrival Time---- -Sender/Recipient-------\n4F2A1!   312 Mon Jan  4 10:00:00  ann@example.com\n      (connection refused)\n        bob@example.com\n\n-- 0 Kbytes in 1 Request.\n"
cases:
- {call: postfix.show_main, returns: {mynetworks: "a,\n  b", biff: "no"}}
- call: postfix.set_main
  args: [mynetworks, "127.0.0.0/8"]
  returns: ["# Mail", mynetworks = 127.0.0.0/8, biff = no]
  files: {/etc/postfix/main.cf: "# Mail\nmynetworks = 127.0.0.0/8\nbiff = no\n"}
- call: postfix.set_main
  args: [biff, "no\nrelayhost = x"]
  error: a setting may go on to another line only if that is indented
- {call: postfix.show_master, returns: {smtp inet: {chroot: "y", command: smtpd -o a=b, "...": "..."}}}
- call: postfix.set_master
  args: [submission, inet]
  kwargs: {private: "n", command: smtpd}
  returns: "..."
  files:
    /etc/postfix/master.cf: "smtp inet n - y - - smtpd\n  -o a=b\nsubmission inet  n       -       -       -       -       smtpd\n"
- call: postfix.show_queue
  returns: [{queue_id: "4F2A1", size: "312", timestamp: "Mon Jan 4 10:00:00", sender: "ann@example.com", recipient: "bob@example.com"}]
- call: postfix.delete
  args: ["4F2A1"]
  returns: {message: Successfully removed message with queue id 4F2A1, result: true}
  runs: [postsuper -d 4F2A1]
- call: postfix.hold
  args: ["4F2A1"]
  returns: {message: Successfully placed message on hold with queue id 4F2A1, result: true}
  runs: [postsuper -h 4F2A1]
- call: postfix.unhold
  args: ["4F2A1"]
  returns: {message: Successfully set message as unheld with queue id 4F2A1, result: true}
  runs: [postsuper -H 4F2A1]
- call: postfix.requeue
  args: ["4F2A1"]
  returns: {message: Successfully requeued message with queue id 4F2A1, result: true}
  runs: [postsuper -r 4F2A1]
