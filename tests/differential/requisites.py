"""requisites.py NATRON [TREES] [SEED]: run generated trees on Natron and on Salt, and compare the results and their order.

Run it with the Python of a stock Salt. The trees hold only test.* states, so nothing is changed.
"""

from __future__ import annotations

import importlib
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FUNCTIONS = ["succeed_with_changes"] * 3 + ["succeed_without_changes"] * 2 + ["fail_without_changes", "fail_with_changes"]
FORWARD = ["require", "require_any", "watch", "watch_any", "onchanges", "onchanges_any", "onfail", "onfail_any", "onfail_all"]
REVERSED = ["require_in", "watch_in", "onchanges_in", "onfail_in"]
Json = Any


def generate(rng: random.Random) -> Json:
    """States that need only those of a lower rank, written in another order."""
    ids = [f"s{rank}" for rank in range(rng.randint(2, 7))]
    # After a prereq check, Salt reports a blocked state as pending and drops a skipped state's listener.
    with_prereq = rng.random() < 0.3
    functions = [name for name in FUNCTIONS if not (with_prereq and name.startswith("fail"))]
    states = {}
    for rank, state in enumerate(ids):
        args: list[Json] = []
        choices = [(FORWARD, ids[:rank]), (FORWARD, ids[:rank]), (REVERSED, ids[rank + 1 :])]
        choices += [(["listen", "listen_in"] * (not with_prereq), ids), (["prereq"] * with_prereq, ids[rank + 1 :])]
        for keywords, others in choices:
            if keywords and others and rng.random() < 0.35:
                targets = rng.sample(others, rng.randint(1, min(2, len(others))))
                args.append({rng.choice(keywords): [{"test": target} for target in targets]})
        if rng.random() < 0.25:
            args.append({"order": rng.choice(["first", "last", -1, 1, 5, 20000])})
        # So many that a `require` on them is kept as one group.
        if rng.random() < 0.2 and not with_prereq:
            args.append({"names": [f"{state}-{number}" for number in range(8)]})
        if rng.random() < 0.05:
            args.append({"failhard": True})
        states[state] = {f"test.{rng.choice(functions)}": args}
    return dict(rng.sample(list(states.items()), len(states)))


def summary(results: Json) -> Json:
    if not isinstance(results, dict):
        return "refused"
    ran = sorted(results.items(), key=lambda item: item[1]["__run_num__"])
    return [(tag, result["result"], bool(result["changes"])) for tag, result in ran]


def main() -> int:
    natron, count, seed = sys.argv[1], int((sys.argv[2:] or ["100"])[0]), int((sys.argv[3:] or ["1"])[0])
    rng, failed = random.Random(seed), 0
    with tempfile.TemporaryDirectory() as folder:
        options = {"id": "one", "root_dir": folder, "file_client": "local", "enable_fqdns_grains": False}
        options |= {"file_roots": {"base": [folder]}, "pillar_roots": {"base": []}}
        Path(folder, "minion").write_text(json.dumps(options))
        salt = {name: importlib.import_module(f"salt.{name}") for name in ("config", "state")}
        engine = salt["state"].HighState(salt["config"].minion_config(f"{folder}/minion"))
        for number in range(count):
            tree = json.dumps(generate(rng))
            Path(folder, f"t{number}.sls").write_text(f"#!json\n{tree}")
            high, _ = engine.render_state(f"t{number}", "base", set(), None)
            engine.iorder, engine.state.pre = 10000, {}
            stock = summary(engine.state.call_high(high))
            # The trees share IDs, so with one cache a reaction that one of them owed would be made in the next.
            call = [natron, "call", "-c", folder, f"--cachedir={folder}/cache{number}", "--out=json", "state.sls", f"t{number}"]
            ours = summary(json.loads(subprocess.run(call, capture_output=True, check=False).stdout)["local"])
            if ours != stock:
                failed += 1
                print(f"{tree}\n  Salt:   {stock}\n  Natron: {ours}")
    print(f"{count - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
