"""YAML, read and written by the parent, so PyYAML is not needed."""

from __future__ import annotations

from typing import IO, Any

from _natron.channel import ask

from salt.exceptions import CommandExecutionError
from salt.utils.stringutils import to_str


class YAMLError(Exception): ...


def text_of(source: Any) -> str:
    return to_str(source.read() if hasattr(source, "read") else source)


def safe_load(stream: object, Loader: object = None) -> Any:
    try:
        return ask("load_yaml", text_of(stream))
    except CommandExecutionError as error:
        raise YAMLError(error) from None


def safe_dump(data: object, stream: IO[str] | None = None, **options: object) -> str | None:
    text: str = ask("dump_yaml", data, options)
    if stream is None:
        return text
    stream.write(text)
    return None


load, dump = safe_load, safe_dump
