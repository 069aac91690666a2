"""Renders each line of input with Python's Jinja2, and prints the text, or a list that holds the error."""

import json
import sys

from jinja2 import DictLoader, StrictUndefined, Undefined  # type: ignore[import-not-found]
from jinja2.sandbox import SandboxedEnvironment  # type: ignore[import-not-found]

for line in sys.stdin:
    case = json.loads(line)
    environment = SandboxedEnvironment(
        loader=DictLoader(case["files"]),
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        undefined=StrictUndefined if case["strict"] else Undefined,
        optimized=False,
        **case["options"],
    )
    try:
        print(json.dumps(environment.get_template("main").render()))
    except Exception as error:  # noqa: BLE001
        print(json.dumps([repr(error)]))
