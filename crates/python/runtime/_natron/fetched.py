"""The parent's options, grains and pillar. Each part is fetched when it is read, and again only if it has changed."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import Any

from . import codec
from .channel import ask

# The parts of the pillar that have been fetched, by the name under which the parent remembers them.
_parts: dict[str, Any] = {}
# Those that are known not to have changed.
_fresh_parts: set[str] = set()


def pillar_part(how: str, key: object) -> Any:
    """What is under one `key`, at the end of a `path`, or in the `opts`."""
    name = f"pillar {how} {key!r}"
    if name not in _fresh_parts:
        update = ask("pillar", name, how, key)
        if update is None:
            raise KeyError(key)
        if update:
            _parts[name] = update[0]
        _fresh_parts.add(name)
    return _parts[name]


class Fetched(MutableMapping[Any, Any]):
    """One of the parent's dictionaries."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.data: dict[Any, Any] = {}
        self.is_fresh = False

    def fetch(self) -> dict[Any, Any]:
        if not self.is_fresh:
            update = ask("data", self.name)
            if update:
                self.data = update[0]
            self.is_fresh = True
        return self.data

    def value(self) -> dict[Any, Any]:
        return self.fetch()

    def __getitem__(self, key: object) -> Any:
        return self.fetch()[key]

    def __setitem__(self, key: object, item: object) -> None:
        self.fetch()[key] = item

    def __delitem__(self, key: object) -> None:
        del self.value()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def __deepcopy__(self, memo: object) -> Any:
        return codec.decode(codec.encode(self.value()))

    def copy(self) -> dict[Any, Any]:
        return self.value().copy()

    __copy__ = copy


class Options(Fetched):
    """The pillar is one of the options, and comes only for whoever reads it."""

    def __getitem__(self, key: object) -> Any:
        return self.value()[key] if key == "pillar" else self.fetch()[key]

    def __bool__(self) -> bool:
        return True

    def value(self) -> dict[Any, Any]:
        options = self.fetch()
        try:
            options["pillar"] = pillar_part("opts", None)
        except KeyError:
            options.pop("pillar", None)
        return options


class Pillar(Fetched):
    """It comes key by key, until something needs the whole."""

    def __init__(self) -> None:
        super().__init__("pillar")
        self.is_whole = False
        self.keys_read: set[object] = set()

    def __getitem__(self, key: object) -> Any:
        if self.is_whole:
            return self.fetch()[key]
        self.keys_read.add(key)
        return pillar_part("key", key)

    def fetch(self) -> dict[Any, Any]:
        whole = super().fetch()
        if not self.is_whole:
            self.is_whole = True
            # A module may have changed what it has read so far.
            whole.update({key: pillar_part("key", key) for key in self.keys_read if key in whole})
        return whole


OPTS, GRAINS, PILLAR = Options("opts"), Fetched("grains"), Pillar()


def expire() -> None:
    OPTS.is_fresh = GRAINS.is_fresh = PILLAR.is_fresh = False
    _fresh_parts.clear()
