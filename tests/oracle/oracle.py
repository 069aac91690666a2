"""Answers questions with stock Salt, for the differential tests. Run it with the Python of Salt's own environment.

`oracle.py FUNCTION` reads one tuple of arguments a line, as Python's repr. It prints a JSON list that holds the repr
of each answer, or null where Salt raised an error.
"""

import fnmatch
import functools
import importlib
import json
import logging
import math
import pprint
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any


def salt(module: str) -> Any:
    return importlib.import_module(f"salt.{module}")


def regex(pattern: Any, template: Any, text: Any) -> object:
    compiled = re.compile(pattern)
    found = [compiled.search(text), compiled.match(text), compiled.fullmatch(text)]
    return [[each and [each[0], *each.groups()] for each in found], compiled.split(text), compiled.sub(template, text)]


def yaml_again(text: str) -> object:
    return salt("utils.yaml").safe_dump(salt("utils.yaml").safe_load(text))


def output(name: str, options: dict[str, object], data: object) -> object:
    defaults = {"state_verbose": True, "state_output_profile": True}
    for module in ("nested", name):
        salt(f"output.{module}").__opts__ = defaults | options
    # Salt's loader takes far longer than its outputters do.
    salt("output").get_printout = lambda wanted, *_: salt(f"output.{wanted}").output
    return salt("output").try_printout({"local": data}, name, {})


@functools.cache
def matchers(minion: str) -> tuple[Any, dict[str, object]]:
    options = dict(salt("config").DEFAULT_MINION_OPTS) | salt("utils.yaml").safe_load(minion)
    return salt("loader").matchers(options), options


def target(minion: str, expression: str) -> bool:
    loaded, options = matchers(minion)
    return bool(loaded["compound_match.match"](expression, opts=options))


FUNCTIONS: dict[str, Callable[..., object]] = {
    "argument": lambda word: salt("utils.args").yamlify_arg(word),
    "glob": lambda pattern, text: fnmatch.fnmatchcase(text, pattern),
    "json_dump": lambda value, options: json.dumps(value, **options),
    "json_load": json.loads,
    "output": output,
    "pformat": pprint.pformat,
    "regex": regex,
    "target": target,
    "yaml_again": yaml_again,
    "yaml_dump": lambda value, options: salt("utils.yaml").safe_dump(value, **options),
    "yaml_load": lambda text: salt("utils.yaml").safe_load(text),
}


def answer(line: str) -> str | None:
    arguments = eval(line, {"inf": math.inf, "nan": math.nan})
    try:
        return repr(FUNCTIONS[sys.argv[1]](*arguments))
    except Exception:  # noqa: BLE001 (any refusal counts)
        return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    json.dump([answer(line) for line in sys.stdin.read().split("\n") if line], sys.stdout)
