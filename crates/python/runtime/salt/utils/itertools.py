"""Iterators."""

from __future__ import annotations

from collections.abc import Iterator


def split(orig: str, sep: str | None = None) -> Iterator[str]:
    """Unlike `str.split`, it gives no empty piece at the very end."""
    pieces = orig.split(sep or None)
    return iter(pieces if pieces[-1:] != [""] else pieces[:-1])
