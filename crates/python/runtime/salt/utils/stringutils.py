"""Text and bytes."""

from __future__ import annotations

import difflib
import fnmatch
import re
from collections.abc import Sequence
from typing import Any

from _natron import shared

camel_to_snake_case, snake_to_camel_case, check_whitelist_blacklist, contains_whitespace, human_to_bytes, is_hex = map(
    shared.jinja_filter,
    ("to_snake_case", "to_camelcase", "check_whitelist_blacklist", "contains_whitespace", "human_to_bytes", "is_hex"),
)


def to_str(s: object, encoding: str | None = None, errors: str = "strict", normalize: bool = False) -> str:
    if isinstance(s, (bytes, bytearray)):
        return s.decode(encoding or "utf-8", errors)
    if not isinstance(s, str):
        raise TypeError(f"expected str, bytes, or bytearray not {type(s)}")
    return s


to_unicode = to_str


def to_bytes(s: object, encoding: str | None = None, errors: str = "strict") -> bytes:
    return bytes(s) if isinstance(s, (bytes, bytearray)) else to_str(s).encode(encoding or "utf-8", errors)


def to_num(text: Any) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def to_none(text: Any) -> Any:
    return text if str(text).strip() else None


def is_quoted(value: object) -> str:
    return value[0] if isinstance(value, str) and value[:1] in ("'", '"') and value[0] == value[-1] else ""


def dequote(value: Any) -> Any:
    return value[1:-1] if is_quoted(value) else value


def expr_match(line: str, expr: str) -> bool:
    try:
        return fnmatch.fnmatch(line, expr) or re.fullmatch(expr, line) is not None
    except re.error:
        return False


def get_diff(a: Sequence[str | bytes], b: Sequence[str | bytes], *args: Any, **kwargs: Any) -> str:
    return "".join(difflib.unified_diff([*map(to_str, a)], [*map(to_str, b)], *args, **kwargs))
