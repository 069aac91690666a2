"""Merging dictionaries."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping
from typing import Any

from _natron import shared


def update(dest: Any, upd: Mapping[Any, Any], recursive_update: bool = True, merge_lists: bool = False) -> Any:
    for key, new in upd.items():
        old = dest.get(key) if recursive_update else None
        if isinstance(old, MutableMapping) and isinstance(new, Mapping):
            update(old, new, merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(new, list):
            dest[key] = old + [item for item in new if item not in old]
        else:
            dest[key] = new
    return dest


def merge(obj_a: object, obj_b: object, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    return shared.built_in("modules", "slsutil.merge")(obj_a, obj_b, strategy, renderer, merge_lists)


def merge_recurse(obj_a: object, obj_b: object, merge_lists: bool = False) -> Any:
    return merge(obj_a, obj_b, "recurse", merge_lists=merge_lists)


def set_dict_key_value(in_dict: Any, keys: str, value: object, delimiter: str = ":") -> Any:
    *path, last = keys.split(delimiter)
    inner = in_dict
    for key in path:
        if not isinstance(inner.get(key), dict):
            inner[key] = {}
        inner = inner[key]
    inner[last] = value
    return in_dict
