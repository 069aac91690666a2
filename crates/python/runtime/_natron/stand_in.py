"""The body of `salt.modules.NAME` and `salt.states.NAME`, whose functions are the parent's built-in ones."""

from __future__ import annotations

from typing import Any

from _natron import shared
from _natron.channel import ask

# Grain modules use these, as they have no `__salt__`.
_QUIET = {"cmd._run_quiet": "cmd.run", "cmd._run_all_quiet": "cmd.run_all", "cmd._retcode_quiet": "cmd.retcode"}


def __getattr__(function: str) -> Any:
    _, kind, module = f"{__name__}.".split(".")[:3]
    if not module or function.startswith("__"):
        raise AttributeError(function)
    name = f"{ask('module_in_file', kind, module)}.{function}"
    return shared.built_in(kind, _QUIET.get(name, name))
