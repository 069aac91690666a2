given:
  files: {/root/.gnupg/pubring.kbx: "", /root/.gnupg/trustdb.gpg: "", /srv/ann.asc: KEY}
  commands:
    gpg ... --list-keys ...: &ann |
      pub:-:2048:1:1111222233334444:1700000000:::-:::scESC:
      fpr:::::::::AAAABBBBCCCCDDDDEEEEFFFF1111222233334444:
      uid:-::::1700000000::X::Ann <ann@example.com>:
    gpg ... --list-secret-keys ...: ""
    gpg ... --import-options=show-only ...: *ann
cases:
- {call: gpg.list_keys, returns: [&key {keyid: "1111222233334444", uids: [Ann <ann@example.com>], keyLength: "2048", trust: Unknown, ...: ...}]}
- {call: gpg.list_secret_keys, returns: []}
- {call: gpg.get_key, args: ["33334444"], returns: *key}
- {call: gpg.get_secret_key, args: ["33334444"], returns: false}
- {call: gpg.read_key, args: [/srv/ann.asc], returns: [*key]}
- call: gpg.search_keys
  args: [ann@example.com]
  given: {commands: {gpg ... --search-keys -- ann@example.com: "info:1:1\npub:1111222233334444:1:2048:::\nuid:Ann %3cann@example.com%3e:::\n"}}
  returns: [{keyid: "1111222233334444", keyLength: "2048", uids: [Ann <ann@example.com>]}]
- call: gpg.import_key
  kwargs: {filename: /srv/ann.asc}
  given: {commands: {gpg ... --import: &taken {stderr: "[GNUPG:] IMPORT_OK 1 AAAA\n"}}}
  returns: {res: true, message: Successfully imported key(s)., fingerprints: [AAAA]}
  runs: [{command: gpg ... --import, stdin: KEY}]
- call: gpg.receive_keys
  kwargs: {keys: "33334444"}
  given: {commands: {gpg ... --recv-keys ...: *taken}}
  returns: {res: true, message: [Key AAAA added to keychain]}
  runs: [gpg ... --keyserver=keys.openpgp.org --recv-keys -- 33334444]
- call: gpg.create_key
  kwargs: {key_length: 4096, name_real: Backups, use_passphrase: true}
  given: {pillar: {gpg_passphrase: hunter2}, commands: {gpg ... --gen-key: {stderr: "[GNUPG:] KEY_CREATED P BBBB\n"}}}
  returns: {res: true, fingerprint: BBBB, message: GPG key pair successfully generated.}
  runs: [{command: gpg --batch --no-tty --status-fd=2 --homedir /root/.gnupg --gen-key, stdin: "Key-Type: RSA\nKey-Length: 4096\n...Passphrase: hunter2\n%commit\n"}]
- {call: gpg.create_key, kwargs: {name_real: "A\n%pubring /etc/passwd"}, error: ...must be one line}
- {call: gpg.delete_key, args: ["33334444"], returns: {res: true, message: Public key for AAAA...4444 deleted}, runs: [gpg ... --delete-keys AAAA...4444]}
- call: gpg.trust_key
  kwargs: {keyid: "33334444", trust_level: fully}
  returns: {res: true, message: Setting ownership trust to Fully Trusted., fingerprint: AAAA...}
  runs: [{command: gpg ... --import-ownertrust, stdin: "AAAA...4444:5:\n"}]
- {call: gpg.export_key, args: ["33334444"], given: {commands: {gpg ... --export -- 33334444: KEY}}, returns: {res: true, comment: KEY}}
- {call: gpg.sign, kwargs: {text: Hello}, given: {commands: {gpg ... --clearsign: SIGNED}}, returns: SIGNED}
- call: gpg.encrypt
  kwargs: {recipients: ann@example.com, text: Hello}
  given: {commands: {gpg ... --recipient=ann@example.com --armor --encrypt: SEALED}}
  returns: {res: true, comment: SEALED}
- call: gpg.decrypt
  kwargs: {filename: /srv/ann.asc, output: /srv/plain}
  given: {commands: {gpg ... --decrypt: Hello}}
  returns: {res: true, comment: Decrypted data has been written to /srv/plain}
  files: {/srv/plain: {content: Hello, mode: "0600"}}
- call: gpg.verify
  kwargs: {filename: /srv/ann.asc}
  given: {commands: {gpg ... --verify -- -: {stderr: "[GNUPG:] NEWSIG\n[GNUPG:] GOODSIG 4444 Ann\n[GNUPG:] VALIDSIG A 1 2 3 4 5 6 7 8 AAAA\n[GNUPG:] TRUST_FULLY 0\n"}}}
  returns: {res: true, message: The signature is verified., username: Ann, key_id: "4444", trust_level: Fully}
- call: gpg.verify
  kwargs: {filename: /srv/ann.asc, signed_by_any: AAAA}
  given: {commands: {gpg ... --verify -- -: {stderr: "[GNUPG:] NEWSIG\n[GNUPG:] REVKEYSIG 4444 Ann\n[GNUPG:] VALIDSIG A 1 2 3 4 5 6 7 8 AAAA\n"}}}
  returns: {res: false, ...: ...}
- state: gpg.present
  args: {name: "1111222233334444"}
  given: {commands: {gpg ... --list-keys ...: "", gpg ... --recv-keys ...: {then: {commands: {gpg ... --list-keys ...: *ann}}}}}
  changes: {"1111222233334444": {added: true}}
  runs: [gpg ... --recv-keys -- 1111222233334444]
- state: gpg.absent
  args: {name: "1111222233334444"}
  given: {commands: {gpg ... --delete-keys ...: {then: {commands: {gpg ... --list-keys ...: ""}}}}}
  changes: {deleted: ["1111222233334444"]}
  runs: [gpg ... --delete-keys AAAA...4444]
