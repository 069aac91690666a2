# The seeded values are those of Python's generator and of Salt.
cases:
- {call: random.get_str, args: [16], returns: ...}
- {call: random.get_str, args: [4], kwargs: {chars: x}, returns: xxxx}
- {call: random.hash, args: [hello, md5], returns: 5d41402abc4b2a76b9719d911017c592}
- {call: random.rand_int, args: [1, 100], kwargs: {seed: 42}, returns: 82}
- {call: random.rand_int, args: [5, 1], error: ...less than...}
- {call: random.sample, args: [[a, b, c, d], 2], kwargs: {seed: web1}, returns: [d, c]}
- {call: random.seed, args: [60], returns: 52}
- {call: random.shuffle, args: [[a, b, c, d]], kwargs: {seed: web1}, returns: [d, c, a, b]}
- {call: random.str_encode, args: [hello], returns: aGVsbG8=}
