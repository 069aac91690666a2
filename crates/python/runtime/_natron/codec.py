"""Values as lines of JSON. What JSON lacks is written as `{TAG: kind, "v": content}`."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView
from numbers import Number
from typing import Any

TAG = "\0"
# The objects that templates have been given, by handle.
_kept: dict[str, object] = {}
READERS: dict[str, Callable[[Any], object]] = {
    "dict": dict,
    "tuple": tuple,
    "set": set,
    "bytes": bytes.fromhex,
    "object": _kept.__getitem__,
}


class WithObjects:
    """A value whose objects are sent as handles, and not as their text."""

    def __init__(self, value: object) -> None:
        self.value = value


def _tagged(kind: str, content: object) -> object:
    return {TAG: kind, "v": content}


def _text(text: str) -> object:
    try:
        text.encode()
    except UnicodeEncodeError:
        # It is a file name that is not UTF-8.
        return _plain(text.encode(errors="surrogateescape"))
    return text


def _handle(value: object) -> object:
    handle = f"{os.getpid()}:{id(value)}"
    _kept[handle] = value
    return _tagged("object", [handle, str(value), callable(value), type(value).__name__])


def _plain(value: object, objects: bool = False) -> object:
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return _tagged("bytes", value.hex())
    if isinstance(value, Mapping):
        pairs = [(_plain(key), _plain(item, objects)) for key, item in value.items()]
        return dict(pairs) if all(isinstance(key, str) and key != TAG for key, _ in pairs) else _tagged("dict", pairs)
    if isinstance(value, WithObjects):
        return _plain(value.value, True)
    has_fields = isinstance(value, tuple) and (hasattr(value, "_fields") or hasattr(value, "n_fields"))
    if objects and (has_fields or not isinstance(value, (list, tuple, set, frozenset, range, Iterator, MappingView, Number))):
        return _handle(value)
    if isinstance(value, (tuple, set, frozenset)):
        return _tagged("tuple" if isinstance(value, tuple) else "set", [_plain(item, objects and isinstance(value, tuple)) for item in value])
    # An address range can be walked too, but means its text.
    if isinstance(value, Iterable) and type(value).__module__ != "ipaddress":
        return [_plain(item, objects) for item in value]
    return _text(str(value))


def _untagged(fields: dict[str, Any]) -> object:
    return READERS[fields[TAG]](fields["v"]) if TAG in fields else fields


def encode(value: object) -> bytes:
    return json.dumps(_plain(value)).encode() + b"\n"


def decode(line: str | bytes) -> Any:
    return json.loads(line, object_hook=_untagged)
