"""YAML, as other programs read and write it."""

from __future__ import annotations

from typing import Any

from _natron import shared

from salt.exceptions import CommandExecutionError
from salt.serializers import DeserializationError, SerializationError
from salt.utils.yaml import text_of

available = True


def deserialize(stream_or_string: object, **options: object) -> Any:
    try:
        return shared.built_in("modules", "slsutil.deserialize")("yaml", text_of(stream_or_string), **options)
    except CommandExecutionError as error:
        raise DeserializationError(error) from None


def serialize(obj: object, **options: object) -> Any:
    try:
        return shared.built_in("modules", "slsutil.serialize")("yaml", obj, **options)
    except CommandExecutionError as error:
        raise SerializationError(error) from None
