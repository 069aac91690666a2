"""Decorators for a module's functions."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

from salt import submodule

Function = Callable[..., Any]
memoize = functools.cache


def depends(*dependencies: object, fallback_function: Function | None = None) -> Callable[[Function], Function | None]:
    """Leaves a function out unless each dependency is true, or names a Python module that is there."""

    def is_met(dependency: object) -> bool:
        if isinstance(dependency, str):
            return dependency in sys.modules or bool(importlib.util.find_spec(dependency))
        return bool(dependency)

    def decorate(function: Function) -> Function | None:
        return function if all(map(is_met, dependencies)) else fallback_function

    return decorate


def __getattr__(name: str) -> object:
    return submodule(__name__, name)
