machine: pki
cases:
- call: tls.create_self_signed_cert
  args: [mail]
  kwargs: {CN: mail.example.com}
  returns: 'Created Private Key: "/etc/pki/mail/certs/mail.example.com.key" Created Certificate: "/etc/pki/mail/certs/mail.example.com.crt"'
  files:
    /etc/pki/mail: {directory: true}
    /etc/pki/mail/certs: {directory: true}
    /etc/pki/mail/certs/mail.example.com.key: {mode: "0600"}
    /etc/pki/mail/certs/mail.example.com.crt: &certificate -----BEGIN CERTIFICATE-----...
    /etc/pki/mail/index.txt: "V\t.../CN=mail.example.com\n"
- call: tls.create_ca
  args: [site]
  kwargs: {CN: Root, replace: true}
  returns: ...Created CA "site"...
  files: {/etc/pki/site/site_ca_cert.crt: *certificate, /etc/pki/site/index.txt: "V\t.../CN=Root\n"}
- call: tls.create_csr
  args: [site]
  kwargs: {CN: shop}
  returns: ...Created CSR for "shop"...
  files: {/etc/pki/site/certs/shop.key: {mode: "0600"}, /etc/pki/site/certs/shop.csr: -----BEGIN CERTIFICATE REQUEST-----...}
- call: tls.create_ca_signed_cert
  args: [site, www]
  kwargs: {replace: true}
  returns: 'Created Certificate for "www": "/etc/pki/site/certs/www.crt"'
  files: {/etc/pki/site/certs/www.crt: *certificate, /etc/pki/site/index.txt: "V\t.../CN=www.example.com\n"}
- {call: tls.create_pkcs12, args: [site, www], returns: Created PKCS#12..., files: {/etc/pki/site/certs/www.p12: {mode: "0600"}}}
- {call: tls.create_empty_crl, args: [site], returns: Created an empty CRL..., files: {/etc/pki/site/crl.pem: &list -----BEGIN X509 CRL-----...}}
- call: tls.revoke_cert
  args: [site, www]
  returns: 'Revoked Certificate: "/etc/pki/site/certs/www.crt", serial number: 4D'
  files: {/etc/pki/site/crl.pem: *list, /etc/pki/site/index.txt: "R\t...\t4D\tunknown\t/CN=www.example.com\n"}
- {call: tls.ca_exists, args: [site], returns: true}
- {call: tls.cert_base_path, returns: /etc/pki}
- {call: tls.set_ca_path, args: [/srv/pki], returns: /srv/pki}
- {call: tls.get_ca, args: [site], returns: /etc/pki/site/site_ca_cert.crt}
- {call: tls.get_ca_signed_cert, args: [site, www, true], returns: *certificate}
- {call: tls.get_ca_signed_key, args: [site, www], returns: /etc/pki/site/certs/www.key}
- {call: tls.get_expiration_date, args: [/etc/pki/web.crt], returns: "2081-10-04"}
- {call: tls.get_extensions, args: [client], returns: {csr: {basicConstraints: "CA:FALSE", extendedKeyUsage: clientAuth, keyUsage: ...}, cert: ...}}
- {call: tls.cert_info, args: [/etc/pki/web.crt], returns: {serial_number: 77, issuer: {CN: Root}, subject_alt_names: [www.example.com], ...: ...}}
- {call: tls.validate, args: [/etc/pki/web.crt, site, /etc/pki/ca.crl], returns: {valid: true}}
- {state: tls.valid_certificate, args: {name: /etc/pki/web.crt, weeks: 4}, comment: Certificate is valid for ... days...}
- {state: tls.valid_certificate, args: {name: /etc/pki/web.crt, days: 40000}, result: false, comment: ...will expire in...}
