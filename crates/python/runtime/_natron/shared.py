"""The globals that every module has: `__salt__`, `__opts__` and their relatives."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import fetched, loader
from .channel import ask

Function = Callable[..., Any]
FILE_HELPERS = ("file.check_managed_changes", "file.check_perms", "file.get_managed", "file.manage_file")
OPTS, GRAINS, PILLAR = fetched.OPTS, fetched.GRAINS, fetched.PILLAR


def expire() -> None:
    """Says that the parent has run, and may have changed its data."""
    fetched.expire()
    for environment in ask("data", "environment"):
        os.environ.clear()
        os.environ.update(environment)


def built_in(kind: str, name: str) -> Function:
    def call(*args: object, **kwargs: object) -> Any:
        if (kind, name) == ("modules", "pillar.get") and len(args) in (1, 2) and kwargs.keys() <= {"default"}:
            with contextlib.suppress(KeyError):
                return fetched.pillar_part("path", args[0])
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
        if self._kind == "modules" and name in FILE_HELPERS and name.removeprefix("file.") not in loader.of("modules").module("file", True):
            helper: Function = getattr(importlib.import_module("_natron.file_helpers"), name.removeprefix("file."))
            return helper
        owner = ask("owner", self._kind, name) if isinstance(name, str) else None
        if owner is None:
            problem = loader.of(self._kind).problem(str(name).partition(".")[0])
            raise KeyError(f"{name} is not available: {problem['message']}" if problem else name)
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
            raise AttributeError(*missing.args) from None


class Utilities(Table):
    """The site's `_utils`, and then `salt.utils`."""

    @property
    def module_dirs(self) -> Any:
        """An installed Salt's own loader asks for this."""
        return ask("directories", "utils")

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
