"""Finds and loads modules by Salt's rules: `__virtual__`, `__virtualname__`, `__func_alias__` and `__load__`."""

from __future__ import annotations

import functools
import importlib
import logging
import os
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from salt.exceptions import CommandExecutionError

from . import depends
from .channel import ask, describe

log = logging.getLogger(__name__)
Functions = dict[str, Callable[..., Any]]
# What each module starts with, and the options that its `__init__` is given.
GLOBALS: dict[str, Any] = {}
# What the modules of one kind have in place of those.
OF_KIND: dict[str, dict[str, object]] = {}


def execute(path: str, name: str, source: str | None = None, kind: str = "") -> ModuleType:
    """Runs a file as a new module, which may import the files beside it."""
    module = sys.modules[name] = ModuleType(name)
    vars(module).update({**GLOBALS, **OF_KIND.get(kind, {})}, __file__=path)
    directory = os.path.dirname(path)
    if os.path.basename(path) == "__init__.py":
        module.__path__, module.__package__, directory = [directory], name, os.path.dirname(directory)
    if source is None:
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
    else:
        code = compile(source, path, "exec", dont_inherit=True)
    sys.path.append(directory)
    try:
        exec(code, vars(module))  # noqa: S102
    finally:
        sys.path.remove(directory)
    return module


class File:
    """A module's file, and what came of loading it."""

    def __init__(self, kind: str, stem: str, path: str, claims: list[str], origin: str = "") -> None:
        self.kind, self.stem, self.path, self.claims = kind, stem, path, claims
        # What installed it, unless it is the site's own.
        self.origin = origin
        self.is_tried = False
        self.module: ModuleType | None = None
        self.names: list[str] = []
        self.functions: Functions = {}
        self.problem: dict[str, object] | None = None

    def load(self) -> None:
        if self.is_tried:
            return
        self.is_tried = True
        try:
            module = execute(self.path, f"natron_loaded_{self.kind}_{self.stem}", kind=self.kind)
            if "__init__" in vars(module):
                vars(module)["__init__"](GLOBALS["__opts__"])
            self.names = self._names(module)
            self.module, self.functions = module, dict(_public(module))
        except BaseException as error:  # noqa: BLE001 (one broken module must not stop the others)
            self.problem = describe(error)
            is_expected = self.origin or isinstance(error, (ImportError, CommandExecutionError))
            log.log(logging.DEBUG if is_expected else logging.ERROR, "Failed to load %s: %s", self.path, self.problem["message"])

    def _names(self, module: ModuleType) -> list[str]:
        aliases = list(getattr(module, "__virtual_aliases__", ()))
        if not hasattr(module, "__virtual__"):
            return [self.stem, *aliases]
        verdict = module.__virtual__()
        name, *reason = verdict if isinstance(verdict, tuple) else (verdict,)
        if not name:
            raise CommandExecutionError(": ".join([f"'{self.stem}' __virtual__ returned False", *map(str, reason)]))
        return [name if isinstance(name, str) else getattr(module, "__virtualname__", self.stem), *aliases]


def _public(module: ModuleType) -> Iterator[tuple[str, Callable[..., Any]]]:
    aliases = getattr(module, "__func_alias__", {})
    for name in getattr(module, "__load__", None) or dir(module):
        function = getattr(module, name)
        is_own = hasattr(function, "__code__") and function.__module__.startswith(module.__name__)
        if not name.startswith("_") and (is_own or isinstance(function, functools.partial)):
            usable = depends.resolve(function, vars(module))
            if usable:
                yield aliases.get(name, name), usable


def _extension_directories(kind: str) -> Iterator[str]:
    """Where the installed Salt extensions keep modules of one kind."""
    from importlib import metadata

    points = {
        point.value: point for one in metadata.distributions() for point in one.entry_points if point.group == "salt.loader"
    }
    for _, point in sorted(points.items()):
        try:
            found = point.load()
            if isinstance(found, ModuleType):
                yield from (os.path.join(directory, kind) for directory in found.__path__)
            elif isinstance(directories := found(), dict):
                yield from map(str, directories.get(kind, ()))
            elif point.name == ("module_dirs" if kind == "modules" else f"{kind}_dirs"):
                yield from map(str, directories)
        except Exception as error:  # noqa: BLE001
            log.error("Failed to load the Salt extension %s: %s", point.name, error)


class Loader:
    """The modules of one kind. Earlier files win over later ones, and the site's own over extensions."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.disabled = (GLOBALS["__opts__"].get("disable_modules") or ()) if kind == "modules" else ()
        self.own = [File(kind, *file) for file in ask("files", kind, None) if file[0] not in self.disabled]

    @functools.cached_property
    def files(self) -> list[File]:
        return self.own + self._installed(list(_extension_directories(self.kind)), "a Salt extension", self.own)

    @functools.cached_property
    def from_salt(self) -> list[File]:
        """Those of an installed Salt, which load only when they are asked for by name."""
        import salt.version

        directories = [os.path.join(directory, self.kind) for directory in sys.modules["salt"].__path__]
        files = self._installed(directories, f"the installed Salt {salt.version.__version__}", self.files)
        withheld = ask("withheld", self.kind)
        return [file for file in files if file.stem not in withheld]

    def _installed(self, directories: list[str], origin: str, earlier: list[File]) -> list[File]:
        taken = {*self.disabled, *(file.stem for file in earlier)}
        found = ask("files", self.kind, directories)
        return [File(self.kind, stem, path, claims, origin) for stem, path, claims in found if stem not in taken]

    def origin(self, function: object) -> str:
        files = (file for file in self.loaded() if file.origin and function in file.functions.values())
        return next((f"{file.origin}: {file.path}" for file in files), "")

    def module(self, name: str, only_claimed: bool = False) -> Functions:
        """Tries the files that look as if they have the name, and only then the rest."""
        searches: list[Callable[[], list[File]]] = [
            lambda: [file for file in self.own if name in file.claims],
            lambda: [file for file in self.files if name in file.claims],
            lambda: self.own,
            lambda: [file for file in self.from_salt if name in file.claims],
        ]
        for search in searches[: 1 if only_claimed else None]:
            files = search()
            for file in files:
                file.load()
            found = {key: own for file in reversed(files) if name in file.names for key, own in file.functions.items()}
            if found:
                return found
        return {}

    def problem(self, name: str) -> dict[str, object] | None:
        """Why the file that would have been a module is not one."""
        return next((file.problem for file in self.loaded() if file.problem and name in file.claims), None)

    def loaded(self) -> list[File]:
        files: list[File] = vars(self).get("files", self.own) + vars(self).get("from_salt", [])
        return [file for file in files if file.is_tried]

    def function(self, name: str) -> Callable[..., Any]:
        module, _, function = name.partition(".")
        found = self.module(module).get(function)
        if found is None:
            raise CommandExecutionError((self.problem(module) or {}).get("message", f"'{name}' is not available."))
        return found

    def everything(self) -> Functions:
        found: Functions = {}
        for file in self.files:
            file.load()
            for module in file.names:
                for name, function in file.functions.items():
                    found.setdefault(f"{module}.{name}", function)
        return found


@functools.cache
def of(kind: str) -> Loader:
    return Loader(kind)


def forget() -> None:
    """Has every module found and loaded afresh, with whatever has been installed since."""
    of.cache_clear()
    importlib.invalidate_caches()
    directories = ask("directories", "utils")
    for name, module in list(sys.modules.items()):
        if any(str(vars(module).get("__file__")).startswith(directory + "/") for directory in directories):
            del sys.modules[name]
    sys.path.extend(directory for directory in directories if directory not in sys.path)
