"""JSON, which keeps text that is not ASCII as it is."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import IO, Any

load, loads = json.load, json.loads


def _mapping(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def dumps(obj: object, **options: Any) -> str:
    return json.dumps(obj, **{"ensure_ascii": False, "default": _mapping, **options})


def dump(obj: object, fp: IO[str], **options: Any) -> None:
    fp.write(dumps(obj, **options))


def find_json(raw: str) -> Any:
    """The first object or array in text that has other things around it."""
    for start in (index for index, character in enumerate(raw) if character in "[{"):
        try:
            return json.JSONDecoder().raw_decode(raw, start)[0]
        except ValueError:
            continue
    raise ValueError("there is no JSON in the text")
