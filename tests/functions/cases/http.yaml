given: {http: {/health: '{"up": true}', "/find?q=a+b": found, /broken: {status: 500, body: oops}}}
cases:
- call: http.query
  args: [$SERVER/health]
  kwargs: {decode: true, status: true}
  returns: {body: '{"up": true}', status: 200, dict: {up: true}}
  requests: [GET /health]
- {call: http.query, args: [$SERVER/find], kwargs: {params: {q: a b}}, returns: {body: found}}
- {call: http.query, args: [$SERVER/health], kwargs: {method: POST, data: {a: 1}}, returns: {body: ...}, requests: [POST /health a=1]}
- {call: http.query, args: [$SERVER/health], kwargs: {auth: [alice]}, error: ...must be a list of a user name and a password}
- {call: http.query, args: [$SERVER/broken], returns: {status: 500, error: "HTTP 500: Internal Server Error", body: oops}}
- {call: http.query, args: [$SERVER/health], kwargs: {text_out: /srv/out}, returns: {body: ...}, files: {/srv/out: '{"up": true}'}}
- {call: http.wait_for_successful_query, args: [$SERVER/health], kwargs: {wait_for: 60}, returns: {body: '{"up": true}'}}
- state: http.query
  args: {name: $SERVER/health, status: 200, match: up}
  comment: Match text "up" was found. Status 200 was found.
  predicts: {result: null}
- state: http.query
  args: {name: $SERVER/health, status: [201, 204], status_type: list, match: up}
  result: false
  comment: Match text "up" was found. Statuses [201, 204] were not found.
  predicts: {result: null}
- state: http.wait_for_successful_query
  args: {name: $SERVER/health, match: '"up": t.*', match_type: pcre, wait_for: 60}
  predicts: {result: null}
- state: http.wait_for_successful_query
  args: {name: $SERVER/broken, status: 200, wait_for: 10, request_interval: 5}
  result: false
  comment: Status 200 was not found.
  predicts: {result: null}
  runs: [(sleep) 5, (sleep) 5]
