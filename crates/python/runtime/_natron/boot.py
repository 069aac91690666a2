"""Makes the sources that the parent sent importable. Nothing is written to disk."""

from __future__ import annotations

import importlib
import importlib.machinery
import sys
from types import ModuleType

# Each name under these stands for one of the parent's built-in modules.
STAND_INS = ("salt.modules", "salt.states")


class Embedded:
    """An importer for `_natron` and for our own `salt`."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        stem = name.replace(".", "/")
        is_package = f"{stem}/__init__.py" in self.sources
        if is_package or f"{stem}.py" in self.sources:
            origin = f"{stem}/__init__.py" if is_package else f"{stem}.py"
        elif name.startswith("salt.") and "salt/__init__.py" in self.sources:
            if name not in STAND_INS and name.rpartition(".")[0] not in STAND_INS:
                raise ModuleNotFoundError(f"Natron has no helper module '{name}'", name=name)
            origin, is_package = "_natron/stand_in.py", name in STAND_INS
        else:
            return None
        return importlib.machinery.ModuleSpec(name, self, origin=origin, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        origin = str(module.__spec__ and module.__spec__.origin)
        exec(compile(self.sources[origin], f"<natron>/{origin}", "exec"), vars(module))  # noqa: S102


def start(sources: dict[str, str]) -> None:
    sys.dont_write_bytecode = True
    sys.meta_path.insert(0, Embedded(sources))
    importlib.import_module("_natron.server").serve()
