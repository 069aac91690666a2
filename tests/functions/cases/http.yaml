given: {http: {/health: '{"up": true}', "/find?q=a+b": found, /broken: {status: 500, body: oops}}}
cases:
- call: http.query
  args: [$SERVER/health]
  kwargs: {decode: true, status: true}
  returns: {body: '{"up": true}', status: 200, dict: {up: true}}
  requests: [GET /health]
- {call: http.query, args: [$SERVER/find], kwargs: {params: {q: a b}}, returns: {body: found}}
- {call: http.query, args: [$SERVER/health], kwargs: {method: POST, data: {a: 1}}, returns: {body: ...}, requests: [POST /health a=1]}
- {call: http.query, args: [$SERVER/broken], returns: {status: 500, error: "HTTP 500: Internal Server Error", body: oops}}
- {call: http.query, args: [$SERVER/health], kwargs: {text_out: /srv/out}, returns: {body: ...}, files: {/srv/out: '{"up": true}'}}
