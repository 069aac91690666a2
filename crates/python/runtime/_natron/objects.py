"""What a template shares with Python: objects that stay here, and arguments that a function may change."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

# A loop over an address range must not fill the memory.
MAX_ITEMS = 1 << 17


def _items(owner: Any) -> list[object]:
    items = list(itertools.islice(owner, MAX_ITEMS + 1))
    if len(items) > MAX_ITEMS:
        raise ValueError(f"the object has more than {MAX_ITEMS} items")
    return items


def _attribute(owner: Any, name: str) -> list[object]:
    """As in Jinja, an item stands in for an attribute."""
    try:
        return [getattr(owner, name)]
    except AttributeError:
        pass
    try:
        return [owner[name]]
    except (TypeError, LookupError, ValueError):
        return []


def _call(function: Any, /, *args: object, **kwargs: object) -> object:
    return function(*args, **kwargs)


OPERATIONS: dict[str, Callable[..., object]] = {"attribute": _attribute, "call": _call, "contains": operator.contains}
_UNARY: dict[str, Callable[[Any], object]] = {"str": str, "repr": repr, "bool": bool, "len": len, "items": _items}
_BINARY: dict[str, Callable[[Any, Any], object]] = {"eq": operator.eq, "item": operator.getitem}


def inspect(question: str, owner: object, other: object) -> object:
    return _UNARY[question](owner) if question in _UNARY else _BINARY[question](owner, other)


def _entries(container: Any) -> list[tuple[object, object]]:
    return list(container.items() if isinstance(container, dict) else enumerate(container))


def _containers(value: object) -> Iterator[Any]:
    if type(value) in (dict, list, tuple):
        yield value
        for _, member in _entries(value):
            yield from _containers(member)


class Watched:
    """The lists and dicts in some arguments, numbered as the parent numbers its own."""

    def __init__(self, arguments: object) -> None:
        self.before = [(container, _entries(container)) for container in _containers(arguments)]

    def changes(self) -> list[object]:
        numbers = {id(container): number for number, (container, _) in enumerate(self.before)}
        changes: list[object] = []
        for number, (container, before) in enumerate(self.before):
            now = _entries(container)
            if len(now) != len(before) or any(old[0] != new[0] or old[1] is not new[1] for old, new in zip(before, now)):
                changes.append([number, [[key, numbers.get(id(item)), None if id(item) in numbers else item] for key, item in now]])
        return changes
