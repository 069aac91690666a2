"""Arguments."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping
from typing import Any

from salt.exceptions import SaltInvocationError


def clean_kwargs(**kwargs: object) -> dict[str, object]:
    return {name: value for name, value in kwargs.items() if not name.startswith("__")}


def invalid_kwargs(invalid_kwargs: Any, raise_exc: bool = True) -> str:
    message = f"The following keyword arguments are not valid: {', '.join(invalid_kwargs)}"
    if raise_exc:
        raise SaltInvocationError(message)
    return message


def shlex_split(s: Any, **kwargs: Any) -> Any:
    return shlex.split(s, **kwargs) if isinstance(s, str) else s


def split_input(val: Any, mapper: Callable[[Any], Any] = lambda item: item) -> list[Any]:
    items = val if isinstance(val, (list, tuple, Mapping)) else [item.strip() for item in str(val).split(",")]
    return list(map(mapper, items))
