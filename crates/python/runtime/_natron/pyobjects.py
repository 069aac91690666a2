"""The `pyobjects` renderer: states as calls, such as `File.managed("/etc/motd")`."""

from __future__ import annotations

import builtins
import os
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from salt.exceptions import SaltRenderError

from . import shared
from .channel import ask

IMPORT = re.compile(r"^([ \t]*)(?:import +(salt://\S+)|from +(salt://\S+) +import +([^#\n]+))[^\n]*", re.MULTILINE)


class Extension(str):
    """The ID of a state that is declared elsewhere."""


class Reference:
    """A state as a requisite. Inside `with`, every new state gets it."""

    def __init__(self, document: Document, module: str, state_id: object, requisite: str = "require") -> None:
        self.document, self.target, self.requisite = document, {module: state_id}, requisite

    def __enter__(self) -> None:
        self.document.enclosing.append(self)

    def __exit__(self, *raised: object) -> None:
        self.document.enclosing.pop()


class StateModule:
    def __init__(self, document: Document, name: str) -> None:
        self._document, self._name = document, name

    def __call__(self, id_: object, requisite: str = "require") -> Reference:
        return Reference(self._document, self._name, id_, requisite)

    def __getattr__(self, function: str) -> Callable[..., Reference]:
        if function.startswith("_"):
            raise AttributeError(function)

        def declare(id_: object, **arguments: object) -> Reference:
            self._document.declare(id_, f"{self._name}.{function}", arguments)
            return self(id_)

        return declare


def _without_references(value: object) -> object:
    if isinstance(value, Reference):
        return [value.target]
    if isinstance(value, (list, tuple)) and any(isinstance(item, Reference) for item in value):
        return [item.target if isinstance(item, Reference) else item for item in value]
    return value


class Document:
    """The declarations of one SLS."""

    def __init__(self) -> None:
        self.states: dict[Any, Any] = {}
        self.enclosing: list[Reference] = []
        # While it is false, what is declared is left out.
        self.enabled = True

    def salt_data(self) -> dict[Any, Any]:
        """Takes what has been declared."""
        states, self.states = self.states, {}
        return states

    def make_extend(self, state_id: str) -> Extension:
        return Extension(state_id)

    def include(self, *names: str) -> None:
        if self.enabled:
            self.states.setdefault("include", []).extend(names)

    def declare(self, state_id: object, function: str, given: dict[str, object]) -> None:
        if not self.enabled:
            return
        arguments: dict[str, Any] = {name: _without_references(value) for name, value in given.items()}
        for reference in self.enclosing:
            arguments[reference.requisite] = [*arguments.get(reference.requisite, ()), reference.target]
        section = self.states.setdefault("extend", {}) if isinstance(state_id, Extension) else self.states
        functions = section.setdefault(state_id, {})
        if function in functions:
            raise SaltRenderError(f"the state '{state_id}' declares {function} twice")
        functions[function] = [{name: arguments[name]} for name in sorted(arguments)]


class Map:
    """A class whose attributes come from those inner classes that match the grains, and then from pillar."""

    def __init_subclass__(cls) -> None:
        choices = [(name, inner) for name, inner in vars(cls).items() if isinstance(inner, type) and name[0] != "_"]
        priority = list(getattr(cls, "priority", ()))

        def grain(inner: type) -> str:
            return getattr(inner, "__grain__", "os_family")

        choices.sort(key=lambda choice: [*priority, grain(choice[1])].index(grain(choice[1])))
        values: dict[str, object] = {}
        for name, inner in choices:
            if shared.FUNCTIONS["grains.get"](grain(inner)) == getattr(inner, "__match__", name):
                values.update({key: value for key, value in vars(inner).items() if key[0] != "_"})
        if hasattr(cls, "merge"):
            values.update(shared.FUNCTIONS["pillar.get"](cls.merge) or {})
        for key, value in values.items():
            setattr(cls, key, value)


class Builtins(dict[str, object]):
    """Python's built-in names, and each state module, which is looked for only when a file names it."""

    def __init__(self, document: Document) -> None:
        super().__init__(vars(builtins))
        self.document = document

    def __missing__(self, name: str) -> StateModule:
        module = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
        if not name[0].isupper() or not ask("has_module", "states", module):
            raise KeyError(name)
        self[name] = found = StateModule(self.document, module)
        return found


def _run(path: str, source: str, variables: dict[str, Any], document: Document) -> dict[str, Any]:
    def load(url: str) -> SimpleNamespace:
        local = shared.FUNCTIONS["cp.cache_file"](url, variables.get("saltenv") or "base")
        if not local:
            raise ImportError(f"Could not find the file '{url}'")
        # The states that an imported file declares are left out, but its functions declare into this document.
        was_enabled, document.enabled = document.enabled, False
        try:
            with open(local, encoding="utf-8") as file:
                return SimpleNamespace(**_run(local, file.read(), variables, document))
        finally:
            document.enabled = was_enabled

    def as_python(line: re.Match[str]) -> str:
        indent, whole, url, wanted = line.groups()
        if whole:
            return f"{indent}globals()[{os.path.splitext(os.path.basename(whole))[0]!r}] = _load({whole!r})"
        names = [name.split() for name in wanted.split(",")]
        return f"{indent}_loaded = _load({url!r})" + "".join(f"; {words[-1]} = _loaded.{words[0]}" for words in names)

    names = {
        "__builtins__": Builtins(document),
        "__name__": "natron_rendered",
        "__salt__": shared.FUNCTIONS,
        "__pillar__": shared.PILLAR,
        "__grains__": shared.GRAINS,
        "__opts__": shared.OPTS,
        "__sls__": variables.get("sls", ""),
        "_load": load,
        "salt": shared.FUNCTIONS,
        "include": document.include,
        "extend": document.make_extend,
        "Map": Map,
        **{name: shared.FUNCTIONS[f"{name}.get"] for name in ("pillar", "grains", "mine", "config")},
        **(variables.get("context") or {}),
    }
    exec(compile(IMPORT.sub(as_python, source), path, "exec", dont_inherit=True), names)  # noqa: S102
    return names


def render(path: str, source: str, variables: dict[str, Any]) -> object:
    document = Document()
    _run(path, source, variables, document)
    return document.salt_data()
