"""The decorator `depends`. The loader weighs the dependencies once the whole module has loaded."""

from __future__ import annotations

import shlex
import subprocess
from collections.abc import Callable, Mapping
from typing import Any

Function = Callable[..., Any]
_MARK = "natron_dependencies"


def depends(*dependencies: object, **options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        setattr(function, _MARK, [*getattr(function, _MARK, ()), *((one, options) for one in dependencies)])
        return function

    return decorate


Depends = depends


def _status(command: str) -> int:
    try:
        return subprocess.run(shlex.split(command), capture_output=True, check=False).returncode
    except OSError:
        return -1


def _is_met(dependency: Any, options: Mapping[str, Any], names: Mapping[str, object]) -> bool:
    if "retcode" in options:
        return bool(_status(dependency) == options["retcode"])
    if "nonzero_retcode" in options:
        return (_status(dependency) != 0) == bool(options["nonzero_retcode"])
    found = names.get(dependency) if isinstance(dependency, str) else dependency
    if found and "version" in options:
        from salt.utils.versions import version_cmp

        version = getattr(found, "__version__", None)
        return version is not None and version_cmp(version, options["version"]) >= 0
    return bool(found)


def resolve(function: Function, names: Mapping[str, object]) -> Function | None:
    """The function, its fallback, or nothing. `names` are its module's globals."""
    for dependency, options in getattr(function, _MARK, ()):
        if not _is_met(dependency, options, names):
            fallback: Function | None = options.get("fallback_function")
            return fallback
    return function
