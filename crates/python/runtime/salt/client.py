"""Calls on this minion."""

from __future__ import annotations

from typing import Any

from _natron import shared


class Caller:
    def __init__(self, c_path: object = None, mopts: object = None) -> None:
        self.opts = shared.OPTS

    def cmd(self, fun: str, *args: object, **kwargs: object) -> Any:
        return shared.FUNCTIONS[fun](*args, **kwargs)

    function = cmd
