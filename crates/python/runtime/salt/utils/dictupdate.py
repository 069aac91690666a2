"""Merging dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping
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


def _place(in_dict: Any, keys: str, delimiter: str) -> tuple[Any, str]:
    """The dictionary that holds a path's last key, made if need be, and that key."""
    *path, last = keys.split(delimiter)
    inner = in_dict
    for key in path:
        if not isinstance(inner.get(key), dict):
            inner[key] = {}
        inner = inner[key]
    return inner, last


def set_dict_key_value(in_dict: Any, keys: str, value: object, delimiter: str = ":") -> Any:
    inner, last = _place(in_dict, keys, delimiter)
    inner[last] = value
    return in_dict


def _changing(empty: Callable[[], object], method: str) -> Callable[..., Any]:
    def change(in_dict: Any, keys: str, value: object, delimiter: str = ":") -> Any:
        inner, last = _place(in_dict, keys, delimiter)
        if inner.get(last) is None:
            inner[last] = empty()
        getattr(inner[last], method)(value)
        return in_dict

    return change


update_dict_key_value = _changing(dict, "update")
append_dict_key_value = _changing(list, "append")
extend_dict_key_value = _changing(list, "extend")
