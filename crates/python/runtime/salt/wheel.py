"""Calls wheel functions, from code that runs on a master."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from _natron import shared

from salt.exceptions import CommandExecutionError


class WheelClient:
    def __init__(self, opts: object = None) -> None:
        self.opts = shared.OPTS

    def cmd(
        self,
        fun: str,
        arg: Sequence[object] | None = None,
        pub_data: object = None,
        kwarg: Mapping[str, object] | None = None,
        print_event: bool = True,
        full_return: bool = False,
    ) -> Any:
        report = shared.built_in("modules", "saltutil.wheel")(fun, *(arg or ()), **(kwarg or {}))
        if "error" in report and not full_return:
            raise CommandExecutionError(report["error"])
        return report if full_return else report["return"]
