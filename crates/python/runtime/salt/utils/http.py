"""HTTP requests, which the parent makes."""

from __future__ import annotations

from typing import Any

from _natron import shared


def query(url: str, method: str = "GET", opts: object = None, **kwargs: object) -> Any:
    return shared.built_in("modules", "http.query")(url, method=method, **kwargs)
