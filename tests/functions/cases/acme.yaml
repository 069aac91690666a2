machine: pki
given: {programs: [certbot]}
cases:
- call: acme.cert
  args: [www.example.com]
  kwargs: {email: root@example.com, webroot: /var/www}
  returns: {comment: Certificate /etc/letsencrypt/live/www.example.com/cert.pem unchanged, not_after: ..., changes: {mode: "0640"}, result: null}
  runs:
  - >-
    certbot certonly --non-interactive --agree-tos --expand --cert-name=www.example.com --authenticator=webroot
    --webroot-path=/var/www --email=root@example.com --domains=www.example.com
  files: {/etc/letsencrypt/live/www.example.com/privkey.pem: {mode: "0640"}}
- {call: acme.certs, returns: [www.example.com]}
- {call: acme.has, args: [shop.example.com], returns: false}
- {call: acme.info, args: [www.example.com], returns: {subject_alt_names: [www.example.com], extensions: [subjectAltName, ...], ...: ...}}
- {call: acme.expires, args: [www.example.com], returns: 2081-10-...}
- {call: acme.renew_by, args: [www.example.com, 3650], returns: 2071-...}
- {call: acme.needs_renewal, args: [www.example.com, 30], returns: false}
- {state: acme.cert, args: {name: www.example.com, email: root@example.com, webroot: /var/www, renew: 14}, comment: ...does not need renewal.}
- state: acme.cert
  args: {name: www.example.com, aliases: [shop.example.com]}
  given: {commands: {certbot ...: {status: 1, stderr: Some challenges have failed.}}}
  predicts: {result: null}
  result: false
  comment: ...Some challenges have failed...
  runs: [certbot certonly ... --domains=www.example.com --domains=shop.example.com]
