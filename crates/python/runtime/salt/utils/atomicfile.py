"""Files that are replaced whole, or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import IO, Any

from salt.utils import files


@contextlib.contextmanager
def atomic_open(filename: str, mode: str = "w") -> Iterator[IO[Any]]:
    if mode not in ("w", "wb"):
        raise TypeError("an atomic file can only be written from its start")
    partial = files.mkstemp(dir=os.path.dirname(filename))
    try:
        with files.fopen(partial, mode) as opened:
            yield opened
        with contextlib.suppress(FileNotFoundError):
            earlier = os.stat(filename)
            os.chown(partial, earlier.st_uid, earlier.st_gid)
            os.chmod(partial, earlier.st_mode)
        os.replace(partial, filename)
    finally:
        files.remove(partial)
