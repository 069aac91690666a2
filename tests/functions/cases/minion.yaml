cases:
- call: minion.list
  given:
    opts: {pki_dir: $MINION/pki/minion}
    files: {$MINION/pki/master/minions/web1: Key, $MINION/pki/master/minions_pre/db1: Key}
  returns: {minions: [web1], minions_pre: [db1], minions_rejected: [], minions_denied: []}
