"""Calls runners, from code that runs on a master."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from _natron import shared


class RunnerClient:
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
        return shared.built_in("modules", "saltutil.runner")(fun, arg=arg or [], kwarg=kwarg, full_return=full_return)
