"""How two dictionaries differ."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any


class DictDiffer:
    def __init__(self, current_dict: Mapping[Any, Any], past_dict: Mapping[Any, Any]) -> None:
        self.current_dict, self.past_dict = current_dict, past_dict

    def added(self) -> set[Any]:
        return self.current_dict.keys() - self.past_dict.keys()

    def removed(self) -> set[Any]:
        return self.past_dict.keys() - self.current_dict.keys()

    def unchanged(self) -> set[Any]:
        return {key for key, value in self.past_dict.items() if key in self.current_dict and self.current_dict[key] == value}

    def changed(self) -> set[Any]:
        return (self.current_dict.keys() & self.past_dict.keys()) - self.unchanged()


diff = DictDiffer


def _only_in(own: Mapping[Any, Any], other: Mapping[Any, Any], ignore: Collection[Any]) -> dict[Any, Any]:
    left = {key: value for key, value in own.items() if key not in ignore and (key not in other or other[key] != value)}
    nested = (key for key in left if isinstance(left[key], Mapping) and isinstance(other.get(key), Mapping))
    return {**left, **{key: _only_in(own[key], other[key], ignore) for key in nested}}


def deep_diff(old: Mapping[Any, Any], new: Mapping[Any, Any], ignore: Collection[Any] | None = None) -> dict[str, Any]:
    sides = {"old": _only_in(old, new, ignore or ()), "new": _only_in(new, old, ignore or ())}
    return {side: rest for side, rest in sides.items() if rest}
