"""Nested data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from _natron import shared
from _natron.channel import ask

compare_lists, flatten, json_query, sorted_ignorecase = map(
    shared.jinja_filter, ("compare_lists", "flatten", "json_query", "sorted_ignorecase")
)


def _walk(data: Any, change: Callable[[Any], Any], preserve_tuples: bool) -> Any:
    if isinstance(data, Mapping):
        return {_walk(key, change, True): _walk(value, change, preserve_tuples) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        items = [_walk(item, change, preserve_tuples) for item in data]
        return tuple(items) if preserve_tuples and isinstance(data, tuple) else items
    return change(data)


def decode(data: Any, encoding: str | None = None, errors: str = "strict", keep: bool = False, **options: Any) -> Any:
    def text(value: Any) -> Any:
        try:
            return value.decode(encoding or "utf-8", errors) if isinstance(value, (bytes, bytearray)) else value
        except UnicodeDecodeError:
            if keep:
                return value
            raise

    return _walk(data, text, options.get("preserve_tuples") or isinstance(data, tuple))


def encode(data: Any, encoding: str | None = None, errors: str = "strict", **options: Any) -> Any:
    def binary(value: Any) -> Any:
        return value.encode(encoding or "utf-8", errors) if isinstance(value, str) else value

    return _walk(data, binary, options.get("preserve_tuples") or isinstance(data, tuple))


decode_dict = decode_list = decode
encode_dict = encode_list = encode


def is_true(value: Any = None) -> bool:
    try:
        return float(value) > 0
    except (TypeError, ValueError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_list(value: object) -> bool:
    return isinstance(value, list)


def is_iter(thing: object, ignore: Any = str) -> bool:
    return isinstance(thing, Iterable) and not (ignore and isinstance(thing, ignore))


def stringify(data: Iterable[object]) -> list[str]:
    return [str(item) for item in data]


def is_dictlist(data: object) -> bool:
    return isinstance(data, list) and all(isinstance(item, dict) and len(item) == 1 for item in data)


def repack_dictlist(data: Any) -> dict[Any, Any]:
    items = [item if isinstance(item, dict) else {item: None} for item in data] if isinstance(data, list) else [{}]
    return {key: value for item in items for key, value in item.items()} if is_dictlist(items) else {}


def traverse_dict(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    try:
        for part in key.split(delimiter) if isinstance(key, str) else key:
            data = data[part]
    except (KeyError, IndexError, TypeError):
        return default
    return data


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    # What plain keys reach is the caller's own object, which it may change.
    missing = object()
    found = traverse_dict(data, key if isinstance(key, (str, list, tuple)) else [key], missing, delimiter)
    return [*ask("traverse", data, key, delimiter), default][0] if found is missing else found


def compare_dicts(old: Mapping[Any, Any] | None = None, new: Mapping[Any, Any] | None = None) -> dict[Any, Any]:
    before, after = old or {}, new or {}
    differing = (key for key in {**before, **after} if key not in before or key not in after or before[key] != after[key])
    return {key: {"old": before.get(key, ""), "new": after.get(key, "")} for key in differing}


def exactly_n(items: Any, amount: int = 1) -> bool:
    return sum(map(bool, items)) == amount


exactly_one = exactly_n
