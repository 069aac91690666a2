"""Opening, making and removing files."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from _natron import shared

TEMPFILE_PREFIX = "__salt.tmp."
is_text, is_binary, is_empty = map(shared.jinja_filter, ("is_text_file", "is_bin_file", "is_empty"))
rename = os.replace


def fopen(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
    if "b" not in mode:
        kwargs = {"encoding": "utf-8", "newline": "", **kwargs}
    return open(file, mode, *args, **kwargs)


@contextlib.contextmanager
def flopen(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Iterator[IO[Any]]:
    with fopen(file, mode, *args, **kwargs) as opened:
        fcntl.flock(opened, fcntl.LOCK_EX if opened.writable() else fcntl.LOCK_SH)
        yield opened


def mkstemp(*args: Any, close_fd: bool = True, **kwargs: Any) -> Any:
    descriptor, path = tempfile.mkstemp(*args, **{"prefix": TEMPFILE_PREFIX, **kwargs})
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(tgt: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(tgt)


def rm_rf(path: str) -> None:
    (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)


@contextlib.contextmanager
def set_umask(mask: int | None) -> Iterator[None]:
    earlier = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if earlier is not None:
            os.umask(earlier)


def get_umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def st_mode_to_octal(mode: int) -> str:
    return f"{mode & 0o7777:04o}"


def normalize_mode(mode: object) -> str | None:
    return None if mode is None else str(mode).replace("0o", "0").strip("\"'").lstrip("0").zfill(4)
