"""Functions that need a program."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from salt.exceptions import CommandNotFoundError
from salt.utils import path
from salt.utils.decorators import Function


def which_bin(exes: Sequence[str]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def checked(*args: object, **kwargs: object) -> Any:
            if path.which_bin(exes) is None:
                raise CommandNotFoundError(f"The '{', '.join(exes)}' binary was not found in $PATH.")
            return function(*args, **kwargs)

        return checked

    return decorate


def which(exe: str) -> Callable[[Function], Function]:
    return which_bin([exe])
