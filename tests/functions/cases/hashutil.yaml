given: {files: {/srv/notes: hello}}
cases:
- {call: hashutil.base64_b64decode, args: [aGVsbG8=], returns: hello}
- {call: hashutil.base64_b64encode, args: [hello], returns: aGVsbG8=}
- {call: hashutil.base64_decodefile, args: [aGVsbG8=, /srv/copy], returns: true, files: {/srv/copy: hello}}
- {call: hashutil.base64_decodestring, args: [aGVsbG8=], returns: hello}
- {call: hashutil.base64_encodefile, args: [/srv/notes], returns: "aGVsbG8=\n"}
- {call: hashutil.base64_encodestring, args: [hello], returns: "aGVsbG8=\n"}
- {call: hashutil.digest, args: [hello, sha256], returns: 2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824}
- {call: hashutil.digest_file, args: [/srv/notes], returns: 5d41402abc4b2a76b9719d911017c592}
- {call: hashutil.digest_file, args: [/srv/nothing], error: .../srv/nothing...}
- call: hashutil.github_signature
  args: [hello, key, sha1=b34ceac4516ff23a143e61d79d0fa7a4fbe5f266]
  returns: true
- {call: hashutil.github_signature, args: [hello, key, sha1=00], returns: false}
- {call: hashutil.hmac_compute, args: [hello, key], returns: 9307b3b915efb5171ff14d8cb55fbcc798c6c0ef1456d66ded1a6aa723a58b7b}
- {call: hashutil.hmac_signature, args: [hello, key, kwezuRXvtRcf8U2MtV+8x5jGwO8UVtZt7RpqpyOli3s=], returns: true}
- {call: hashutil.hmac_signature, args: [hello, other, kwezuRXvtRcf8U2MtV+8x5jGwO8UVtZt7RpqpyOli3s=], returns: false}
- {call: hashutil.md5_digest, args: [hello], returns: 5d41402abc4b2a76b9719d911017c592}
- {call: hashutil.sha256_digest, args: [hello], returns: 2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824}
- call: hashutil.sha512_digest
  args: [hello]
  returns: 9b71d224bd62f3785d96d46ad3ea3d73319bfbc2890caadae2dff72519673ca72323c3d99ba5c11d7c7acc6e14b8c5da0c4663475c2e5c3adef46f73bcdec043
