"""How a returner finds its options."""

from __future__ import annotations

from typing import Any


def get_returner_options(
    virtualname: str | None = None, ret: dict[str, Any] | None = None, attrs: dict[str, str] | None = None, **kwargs: Any
) -> dict[str, Any]:
    """Each is from `ret_kwargs`, a profile, the section that `ret_config` names, the returner's own, or `defaults`."""
    ret, defaults = ret or {}, kwargs.get("defaults") or {}
    functions, opts = kwargs.get("__salt__", {}), kwargs.get("__opts__", {})
    has_option = "config.option" in functions
    option = functions["config.option"] if has_option else opts.get
    sections = [f"{ret['ret_config']}.{virtualname}"] if ret.get("ret_config") else []

    def setting(section: str | None, name: str) -> Any:
        nested = option(section)
        if isinstance(nested, dict) and name in nested:
            return nested[name]
        return option(f"{section}.{name}", None if has_option else opts.get(name))

    found = {}
    for key, name in (attrs or {}).items():
        values = (setting(section, name) for section in [*sections, virtualname])
        value = next((value for value in values if value not in (None, "")), None)
        if value is not None or key in defaults:
            found[key] = defaults[key] if value is None else value
    chosen = found.get(kwargs.get("profile_attr") or "")
    if profile := chosen and option(chosen):
        found.update({key: profile.get(f"{virtualname}.{name}") for key, name in kwargs["profile_attrs"].items()})
    return {**found, **ret.get("ret_kwargs", {})}
