"""Comparing versions."""

from __future__ import annotations

import functools
import operator
import re
from typing import Any

OPERATORS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">=": operator.ge, ">": operator.gt}


@functools.total_ordering
class LooseVersion:
    """Runs of digits compare as numbers, and come before runs of anything else."""

    def __init__(self, vstring: object) -> None:
        self.vstring = str(vstring)
        self.version = [int(part) if part.isdigit() else part for part in re.findall(r"[0-9]+|[a-z]+|[^0-9a-z.]+", self.vstring)]

    def _key(self) -> list[tuple[bool, int | str]]:
        return [(isinstance(part, str), part) for part in self.version]

    def __eq__(self, other: object) -> bool:
        return self._key() == LooseVersion(other)._key()

    def __lt__(self, other: object) -> bool:
        return self._key() < LooseVersion(other)._key()

    def __hash__(self) -> int:
        return hash(tuple(self.version))

    def __str__(self) -> str:
        return self.vstring


def version_cmp(pkg1: object, pkg2: object, ignore_epoch: bool = False) -> int:
    left, right = (LooseVersion(str(text).split(":", 1)[-1] if ignore_epoch else text) for text in (pkg1, pkg2))
    return (left > right) - (left < right)


def compare(ver1: str = "", oper: str = "==", ver2: str = "", cmp_func: Any = None, ignore_epoch: bool = False) -> bool:
    return bool(OPERATORS[oper]((cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch), 0))


def warn_until(*args: object, **kwargs: object) -> None:
    """Salt's deprecations follow its own releases, so there is nothing to warn of."""
