"""Runs an engine, for as long as the parent lives."""

from __future__ import annotations

import importlib
import os
import select
import signal
import threading
import time
from typing import Any

from . import events, loader, shared
from .channel import PARENT, Misuse, ask

# How many seconds an engine that handles SIGTERM has to end.
GRACE = 3


class Runners(shared.Table):
    """A call is no job, and fires no events: an engine that answered those would never stop."""

    def __getitem__(self, name: str) -> shared.Function:
        if ask("owner", "runners", name) != "natron":
            return super().__getitem__(name)
        return lambda *args, **kwargs: ask("master", "_runner_function", {"fun": name, "arg": args, "kwarg": kwargs})


def _end_with_parent() -> None:
    hangup = select.poll()
    hangup.register(PARENT.reader, select.POLLHUP)
    hangup.poll()
    os.killpg(0, signal.SIGTERM)
    time.sleep(GRACE)
    os.killpg(0, signal.SIGKILL)


def run(module: str, arguments: Any) -> None:
    if not isinstance(arguments or {}, dict):
        raise Misuse("an engine's options must be a dictionary")
    # The programs that it starts end with it.
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    PARENT.leads_group = True
    threading.Thread(target=_end_with_parent, name="natron", daemon=True).start()
    # An installed Salt's own would need its transport.
    vars(importlib.import_module("salt.utils.event")).update(get_event=events.get_event, get_master_event=events.get_master_event)
    loader.OF_KIND["engines"] = {"__runners__": Runners("runners") if shared.OPTS.get("__role") == "master" else {}}
    loader.of("engines").function(f"{module}.start")(**(arguments or {}))
