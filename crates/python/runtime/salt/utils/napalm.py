"""Lets a module for network devices say why it does not load."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from salt.exceptions import CommandExecutionError

REASON = "NAPALM modules need Salt's own helpers: run `salt-pip install salt napalm`"


def virtual(opts: object, virtualname: str, filename: str) -> tuple[bool, str]:
    return False, REASON


def proxy_napalm_wrap(function: Callable[..., Any]) -> Callable[..., Any]:
    def refuse(*args: object, **kwargs: object) -> None:
        raise CommandExecutionError(REASON)

    return refuse
