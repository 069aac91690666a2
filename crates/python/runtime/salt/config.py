"""The job's own options. Natron does not read a second configuration for Python."""

from __future__ import annotations

import os
from typing import Any

from _natron import shared


def _own(path: str, *args: object, **kwargs: object) -> dict[str, Any]:
    if os.path.realpath(path) != os.path.realpath(shared.OPTS["conf_file"]):
        raise NotImplementedError(f"Natron gives Python only the options of {shared.OPTS['conf_file']}")
    return shared.OPTS.copy()


master_config = minion_config = client_config = _own
