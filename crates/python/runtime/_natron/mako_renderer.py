"""The `mako` renderer."""

from __future__ import annotations

import importlib
import posixpath
from typing import Any

from salt.exceptions import CommandExecutionError

from . import shared


class TreeLookup:
    """Finds what a template includes, in the state tree."""

    def __init__(self, saltenv: str, directory: str) -> None:
        self.saltenv, self.directory = saltenv, directory

    def adjust_uri(self, uri: str, relative_to: str | None) -> str:
        if uri.startswith("salt://"):
            return uri
        is_served = relative_to is not None and relative_to.startswith("salt://")
        directory = posixpath.dirname(str(relative_to).removeprefix("salt://")) if is_served else self.directory
        return "salt://" + posixpath.normpath(posixpath.join(directory, uri)).lstrip("/")

    def get_template(self, uri: str) -> Any:
        path = shared.FUNCTIONS["cp.cache_file"](uri, self.saltenv)
        if not path:
            raise CommandExecutionError(f"the Mako template {uri} was not found")
        with open(path, encoding="utf-8") as file:
            return self.compile(file.read(), uri)

    def compile(self, text: str, uri: str | None = None) -> Any:
        try:
            library = importlib.import_module("mako.template")
        except ModuleNotFoundError:
            raise CommandExecutionError("the `mako` renderer needs Mako: run `salt-pip install mako`") from None
        return library.Template(text, uri=uri, lookup=self, strict_undefined=True)


def render(source: str, variables: dict[str, Any]) -> object:
    lookup = TreeLookup(variables.get("saltenv") or "base", variables.get("tpldir") or "")
    # Mako keeps the name `context` for itself.
    return lookup.compile(source).render(**{name: value for name, value in variables.items() if name != "context"})
