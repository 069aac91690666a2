machine: pki
given:
  pillar:
    x509_signing_policies:
      www: {signing_private_key: /etc/pki/ca.key, signing_cert: /etc/pki/ca.crt, O: Example}
      databases: {minions: "db*", signing_private_key: /etc/pki/ca.key}
cases:
- {call: x509.create_private_key, kwargs: {algo: ec, path: /etc/pki/new.key}, returns: PEM written to /etc/pki/new.key, files: {/etc/pki/new.key: {mode: "0600"}}}
- {call: x509.create_private_key, kwargs: {algo: ed448}, error: ...does not support ed448...}
- call: x509.create_certificate
  kwargs: {signing_private_key: /etc/pki/ca.key, signing_cert: /etc/pki/ca.crt, csr: /etc/pki/web.csr, CN: www.example.com}
  returns: &certificate "-----BEGIN CERTIFICATE-----\n...-----END CERTIFICATE-----\n"
- call: x509.create_certificate
  kwargs: {signing_private_key: /etc/pki/web.key, signing_cert: /etc/pki/ca.crt, csr: /etc/pki/web.csr}
  error: ...Signing private key does not match...
- {call: x509.create_csr, args: [/etc/pki/web.key], kwargs: {CN: www.example.com}, returns: -----BEGIN CERTIFICATE REQUEST-----...}
- {call: x509.create_crl, args: [/etc/pki/ca.key, [{certificate: /etc/pki/web.crt}], /etc/pki/ca.crt], returns: -----BEGIN X509 CRL-----...}
- {call: x509.encode_certificate, args: [/etc/pki/web.crt, pkcs7_pem], returns: -----BEGIN PKCS7-----...}
- {call: x509.encode_crl, args: [/etc/pki/ca.crl, der], returns: MI...}
- {call: x509.encode_csr, args: [/etc/pki/web.csr, der], returns: MI...}
- {call: x509.encode_private_key, args: [/etc/pki/web.key], kwargs: {passphrase: hunter2}, returns: -----BEGIN ENCRYPTED PRIVATE KEY-----...}
- {call: x509.expired, args: [/etc/pki/web.crt], returns: {path: /etc/pki/web.crt, cn: www.example.com, expired: false}}
- {call: x509.expires, args: [/etc/pki/web.crt, 30], returns: false}
- {call: x509.will_expire, args: [/etc/pki/web.crt, 40000], returns: {check_days: 40000, path: /etc/pki/web.crt, cn: www.example.com, will_expire: true}}
- {call: x509.get_pem_entries, args: [/etc/pki/w*.crt], returns: {/etc/pki/web.crt: *certificate}}
- {call: x509.get_pem_entry, args: [/etc/pki/web.crt, CERTIFICATE], returns: *certificate}
- {call: x509.get_private_key_size, args: [/etc/pki/web.key], returns: 256}
- {call: x509.get_public_key, args: [/etc/pki/web.csr], returns: -----BEGIN PUBLIC KEY-----...}
- {call: x509.get_signing_policy, args: [www], returns: {signing_private_key: /etc/pki/ca.key, signing_cert: /etc/pki/ca.crt, O: Example}}
- {call: x509.get_signing_policy, args: [www], given: {opts: {__pub_id: db1}}, returns: {signing_cert: *certificate, O: Example}}
- {call: x509.read_certificate, args: [/etc/pki/web.crt], returns: {serial_number: 4D, subject: {CN: www.example.com}, issuer_str: CN=Root, key_type: ec, ...: ...}}
- {call: x509.read_certificate, args: [/etc/pki/web.key], error: ...Could not load the certificate in /etc/pki/web.key}
- {call: x509.read_certificates, args: [/etc/pki/ca.*], returns: {/etc/pki/ca.crt: {subject: {CN: Root}, ...: ...}}}
- {call: x509.read_crl, args: [/etc/pki/ca.crl], returns: {issuer: {CN: Root}, revoked_certificates: {}, ...: ...}}
- {call: x509.read_csr, args: [/etc/pki/web.csr], returns: {extensions: {subjectAltName: {critical: false, value: ["DNS:www.example.com"]}}, ...: ...}}
- {call: x509.sign_remote_certificate, args: [www, {}, true], returns: {data: {signing_cert: *certificate, O: Example}, errors: []}}
- {call: x509.sign_remote_certificate, args: [databases, {}], kwargs: {__pub_id: db1}, returns: {data: null, errors: [...could not be identified]}}
- {call: x509.verify_crl, args: [/etc/pki/ca.crl, /etc/pki/ca.crt], returns: true}
- {call: x509.verify_private_key, args: [/etc/pki/web.key, /etc/pki/web.crt], returns: true}
- {call: x509.verify_private_key, args: [/etc/pki/ca.key, /etc/pki/web.crt], returns: false}
- {call: x509.verify_signature, args: [/etc/pki/web.crt, /etc/pki/ca.crt], returns: true}
- {call: x509.verify_signature, args: [/etc/pki/web.crt], returns: false}
- {call: x509.write_pem, args: [/etc/pki/ca.crt, /srv/ca.pem], returns: PEM written to /srv/ca.pem, files: {/srv/ca.pem: *certificate}}
- state: x509.private_key_managed
  args: {name: /etc/pki/new.key, algo: ec}
  changes: {created: /etc/pki/new.key}
  files: {/etc/pki/new.key: {content: -----BEGIN PRIVATE KEY-----..., mode: "0400"}}
- {state: x509.private_key_managed, args: {name: /etc/pki/web.crt}, result: false, comment: ...Pass overwrite...}
- {state: x509.private_key_managed, args: {name: /etc/pki/web.key, algo: ec}, changes: {mode: "0400"}, files: {/etc/pki/web.key: {mode: "0400"}}}
- state: x509.certificate_managed
  args: {name: /etc/pki/new.crt, signing_policy: www, private_key: /etc/pki/web.key, CN: www.example.com, subjectAltName: "DNS:www.example.com"}
  changes: {created: /etc/pki/new.crt}
  files: {/etc/pki/new.crt: *certificate}
# As a tree for the older module has it, and with a life shorter than the default margin.
- state: x509.certificate_managed
  args:
    name: /etc/pki/ca.crt
    signing_private_key: /etc/pki/ca.key
    commonName: Root
    basicConstraints: critical CA:true
    keyUsage: critical cRLSign, keyCertSign
    subjectKeyIdentifier: hash
    authorityKeyIdentifier: keyid,issuer:always
    nsCertType: sslCA
    algorithm: sha256
    days_valid: 30
  changes: {extensions: {added: [keyUsage, nsCertType], changed: [authorityKeyIdentifier], removed: []}}
  files: {/etc/pki/ca.crt: *certificate}
- state: x509.certificate_managed
  args: {name: /etc/pki/web.p12, encoding: pkcs12, signing_private_key: /etc/pki/web.key, CN: www, append_certs: [/etc/pki/ca.crt]}
  changes: {created: /etc/pki/web.p12}
  files: {/etc/pki/web.p12: {mode: "0600"}}
- state: x509.csr_managed
  args: {name: /etc/pki/web.csr, private_key: /etc/pki/web.key, CN: shop.example.com, subjectAltName: "DNS:www.example.com"}
  changes: {subject_name: CN=shop.example.com}
  files: {/etc/pki/web.csr: -----BEGIN CERTIFICATE REQUEST-----...}
- state: x509.crl_managed
  args: {name: /etc/pki/ca.crl, signing_private_key: /etc/pki/ca.key, signing_cert: /etc/pki/ca.crt, revoked: [{certificate: /etc/pki/web.crt}]}
  changes: {revocations: {added: [4D], changed: [], removed: []}}
  files: {/etc/pki/ca.crl: -----BEGIN X509 CRL-----...}
- {state: x509.pem_managed, args: {name: /srv/ca.pem, text: /etc/pki/ca.crt}, changes: {diff: New file}, files: {/srv/ca.pem: *certificate}}
