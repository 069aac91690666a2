"""The globals that every module has: `__salt__`, `__opts__` and their relatives."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from . import codec, loader
from .channel import ask

Function = Callable[..., Any]


class Fetched(MutableMapping[Any, Any]):
    """One of the parent's dictionaries. It is fetched when it is read, and only if it may have changed."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.data: dict[Any, Any] = {}
        self.is_fresh = False

    def value(self) -> dict[Any, Any]:
        if not self.is_fresh:
            changed = ask("data", self.name)
            if changed is not None:
                self.data = codec.decode(changed)
            self.is_fresh = True
        return self.data

    def __getitem__(self, key: object) -> Any:
        return self.value()[key]

    def __setitem__(self, key: object, item: object) -> None:
        self.value()[key] = item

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


OPTS, GRAINS, PILLAR = Fetched("opts"), Fetched("grains"), Fetched("pillar")


def expire() -> None:
    """Says that the parent has run, and may have changed its data."""
    OPTS.is_fresh = GRAINS.is_fresh = PILLAR.is_fresh = False
    environment = ask("data", "environment")
    if environment is not None:
        os.environ.clear()
        os.environ.update(codec.decode(environment))


def built_in(kind: str, name: str) -> Function:
    def call(*args: object, **kwargs: object) -> Any:
        try:
            if kind == "states":
                return ask("state", name, args, kwargs, bool(OPTS.get("test")))
            if kind == "runners":
                return ask("call", "saltutil.runner", [name], {"arg": args, "kwarg": kwargs})
            return ask("call", name, args, kwargs)
        finally:
            expire()

    call.__name__ = call.__qualname__ = name.partition(".")[2]
    return call


def jinja_filter(name: str) -> Function:
    """Many of Salt's helpers are its template filters too, which the parent has."""
    template = '{{ {"value": given[0] | %s(*given[1:], **named)} | tojson }}' % name  # noqa: UP031

    def call(*args: object, **kwargs: object) -> Any:
        render = built_in("modules", "slsutil.renderer")
        return render(string=template, default_renderer="jinja|json", given=args, named=kwargs)["value"]

    return call


class Table(Mapping[str, Function]):
    """Functions by name, the site's and the built-in ones alike."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __getitem__(self, name: str) -> Function:
        owner = ask("owner", self._kind, name) if isinstance(name, str) else None
        if owner is None:
            raise KeyError(name)
        return built_in(self._kind, name) if owner == "natron" else loader.of(self._kind).function(name)

    def __iter__(self) -> Iterator[str]:
        yield from ask("names", self._kind)

    def __len__(self) -> int:
        return len(ask("names", self._kind))

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, module: str) -> Module:
        if module.startswith("_"):
            raise AttributeError(module)
        return Module(self, module)

    def value(self) -> Table:
        return self


class Module:
    """Lets `__salt__.cmd.run` mean `__salt__["cmd.run"]`."""

    def __init__(self, table: Table, name: str) -> None:
        self._table, self._name = table, name

    def __getattr__(self, function: str) -> Any:
        try:
            return self._table[f"{self._name}.{function}"]
        except KeyError as missing:
            raise AttributeError(f"{missing} is not available") from None


class Utilities(Table):
    """The site's `_utils`, and then `salt.utils`."""

    def __getitem__(self, name: str) -> Function:
        module, _, function = name.partition(".")
        found = loader.of("utils").module(module).get(function)
        try:
            return found or getattr(importlib.import_module(f"salt.utils.{module}"), function)
        except (ImportError, AttributeError):
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return iter(loader.of("utils").everything())

    def __len__(self) -> int:
        return len(loader.of("utils").everything())


class JobEvents:
    """A runner's `__jid_event__`."""

    def fire_event(self, data: object, tag: str) -> None:
        ask("master", "_runner_event", {"tag": tag, "data": data})


CONTEXT: dict[Any, Any] = {}
FUNCTIONS, STATES, UTILITIES, RUNNERS = Table("modules"), Table("states"), Utilities("utils"), Table("runners")
GLOBALS: dict[str, object] = {
    "__salt__": FUNCTIONS,
    "__states__": STATES,
    "__utils__": UTILITIES,
    "__opts__": OPTS,
    "__grains__": GRAINS,
    "__pillar__": PILLAR,
    "__context__": CONTEXT,
    "__proxy__": {},
}
# Some extensions reach `__context__` through the module that a built-in function belongs to, which is this one.
globals().update(GLOBALS)
