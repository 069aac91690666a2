"""Makes the sources that the parent sent importable. Nothing is written to disk."""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import sys
from collections.abc import Sequence
from types import ModuleType

# Each name under these stands for one of the parent's built-in modules.
STAND_INS = ("salt.modules", "salt.states")

# In an installed Salt, what would need its own loader or its master is replaced with ours: the file, and the names.
REPLACED = {
    "salt.client": ("salt/client.py", ["LocalClient", "get_local_client", "Caller"]),
    "salt.runner": ("salt/runner.py", ["RunnerClient"]),
    "salt.wheel": ("salt/wheel.py", ["WheelClient"]),
    "salt.utils.decorators": ("_natron/depends.py", ["depends"]),
}


class Amending(importlib.machinery.SourceFileLoader):
    """Loads a module of an installed Salt, and then replaces some of its names."""

    sources: dict[str, str]

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        origin, names = REPLACED[self.name]
        ours: dict[str, object] = {"__name__": self.name}
        exec(compile(self.sources[origin], f"<natron>/{origin}", "exec"), ours)  # noqa: S102
        vars(module).update({name: ours[name] for name in names})


class Embedded:
    """An importer for `_natron` and for our own `salt`."""

    def __init__(self, sources: dict[str, str], uses_salt: bool) -> None:
        self.sources, self.uses_salt = sources, uses_salt

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if self.uses_salt and name.partition(".")[0] == "salt":
            return self._installed(name, path)
        stem = name.replace(".", "/")
        is_package = f"{stem}/__init__.py" in self.sources
        if is_package or f"{stem}.py" in self.sources:
            origin = f"{stem}/__init__.py" if is_package else f"{stem}.py"
        elif name.startswith("salt."):
            if name not in STAND_INS and name.rpartition(".")[0] not in STAND_INS:
                raise ModuleNotFoundError(f"Natron has no helper module '{name}'", name=name)
            origin, is_package = "_natron/stand_in.py", name in STAND_INS
        else:
            return None
        return importlib.machinery.ModuleSpec(name, self, origin=origin, is_package=is_package)  # type: ignore[arg-type]

    def _installed(self, name: str, path: Sequence[str] | None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in REPLACED else None
        if spec and spec.origin:
            spec.loader = loader = Amending(name, spec.origin)
            loader.sources = self.sources
        return spec

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        origin = str(module.__spec__ and module.__spec__.origin)
        exec(compile(self.sources[origin], f"<natron>/{origin}", "exec"), vars(module))  # noqa: S102


def _has_salt() -> bool:
    return any(os.path.isfile(os.path.join(directory, "salt", "exceptions.py")) for directory in sys.path)


def start(sources: dict[str, str], may_use_salt: bool) -> None:
    sys.dont_write_bytecode = True
    sys.meta_path.insert(0, Embedded(sources, may_use_salt and _has_salt()))
    importlib.import_module("_natron.server").serve()
