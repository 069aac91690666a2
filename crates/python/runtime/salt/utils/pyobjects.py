"""The parts of the `pyobjects` renderer, for a site's own renderer to build on."""

from __future__ import annotations

from _natron.pyobjects import Document, Map, StateModule

__all__ = ["Map", "Registry", "SaltObject", "StateFactory"]
Registry = Document()


def StateFactory(module: str, valid_funcs: object = None) -> StateModule:
    return StateModule(Registry, module)


def SaltObject(functions: object) -> object:
    """`__salt__` already answers to `.module.function`."""
    return functions
