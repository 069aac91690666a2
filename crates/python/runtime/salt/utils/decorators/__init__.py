"""Decorators for a module's functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from _natron.depends import Depends, depends

from salt import submodule

__all__ = ["Depends", "Function", "depends", "memoize"]
Function = Callable[..., Any]
memoize = functools.cache


def __getattr__(name: str) -> object:
    return submodule(__name__, name)
