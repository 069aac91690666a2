"""Natron's own small versions of the helpers that Salt modules import."""

from __future__ import annotations

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    return submodule(__name__, name)


def submodule(package: str, name: str) -> ModuleType:
    """Modules use helpers that they never import, because Salt itself has imported them."""
    try:
        return importlib.import_module(f"{package}.{name}")
    except ImportError as error:
        raise AttributeError(str(error)) from None
