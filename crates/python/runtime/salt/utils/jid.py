"""Job ids, which returners make."""

from __future__ import annotations

import datetime


def gen_jid(opts: object = None) -> str:
    return datetime.datetime.now(datetime.timezone.utc).strftime("%Y%m%d%H%M%S%f")  # noqa: UP017 (Python 3.9 has no `UTC`)
