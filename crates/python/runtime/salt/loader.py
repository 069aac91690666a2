"""The job's own functions. Natron does not build a second set for other options."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from _natron import shared

MATCHERS = ("compound", "glob", "pcre", "list", "grain", "grain_pcre", "pillar", "pillar_pcre", "ipcidr")


def minion_mods(opts: object, *args: object, **kwargs: object) -> shared.Table:
    return shared.FUNCTIONS


def states(opts: object, *args: object, **kwargs: object) -> shared.Table:
    return shared.STATES


def utils(opts: object, *args: object, **kwargs: object) -> shared.Table:
    return shared.UTILITIES


def grains(opts: object, *args: object, **kwargs: object) -> dict[str, Any]:
    return shared.GRAINS.copy()


def matchers(opts: Mapping[str, Any], **kwargs: object) -> dict[str, Callable[..., Any]]:
    """Matchers for the id in `opts`, with the job's grains and pillar."""
    if dict(opts.get("grains", shared.GRAINS)) != shared.GRAINS.value():
        raise NotImplementedError("Natron matches only against the job's own grains")

    def matcher(name: str) -> Callable[..., Any]:
        match = shared.built_in("modules", f"match.{name}")
        return functools.partial(match, minion_id=opts.get("id")) if name in MATCHERS[:4] else match

    return {f"{name}_match.match": matcher(name) for name in MATCHERS}
