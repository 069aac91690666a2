"""The parts of `file.managed` that states in Python build on. Each is a view of the built-in state."""

from __future__ import annotations

import grp
import hashlib
import os
import pwd
import stat
import tempfile
from collections.abc import Callable
from typing import Any

from salt.exceptions import CommandExecutionError

from . import shared
from .channel import ask

Report = dict[str, Any]
# What callers pass on from their own arguments, and `file.managed` takes too.
PASSED_ON = ("encoding", "encoding_errors", "verify_ssl", "use_etag", "seuser", "serole", "setype", "serange")
# The files that `get_managed` has rendered, which `manage_file` removes.
_rendered: set[str] = set()


def _run(function: str, name: str, test: bool, request: str = "state", **arguments: object) -> Report:
    given = {key: value for key, value in arguments.items() if value is not None and (value != "" or key == "contents")}
    try:
        report: Report = ask(request, f"file.{function}", [name], given, test)
    finally:
        shared.expire()
    return report


def _merged(ret: Report | None, report: Report) -> Report:
    """Callers hand in their own report, and expect to see it changed."""
    ret = ret or {"name": report["name"], "changes": {}}
    ret["changes"].update(report["changes"])
    ret["result"] = False if ret.get("result") is False else report["result"]
    ret["comment"] = report["comment"]
    return ret


def _passed_on(kwargs: dict[str, object]) -> dict[str, Any]:
    return {name: kwargs[name] for name in PASSED_ON if name in kwargs}


def _checksum(path: str) -> dict[str, str]:
    with open(path, "rb") as file:
        return {"hash_type": "sha256", "hsum": hashlib.sha256(file.read()).hexdigest()}


def get_managed(
    name: str, template: str | None, source: str | None, source_hash: str | None, source_hash_name: str | None,
    user: object, group: object, mode: object, attrs: object, saltenv: str,
    context: dict[str, object] | None, defaults: dict[str, object] | None, skip_verify: bool = False, **kwargs: object,
) -> tuple[str, dict[str, str], str]:
    """Returns a file with the wanted content, its checksum, and why there is none."""
    if not source:
        return "", {}, ""
    with tempfile.TemporaryDirectory() as directory:
        target = os.path.join(directory, "content")
        variables = {"name": name, "user": user, "group": group, "mode": mode, **(defaults or {})} if template else None
        report = _run(
            "managed", target, False, "scratch_state", source=source, template=template, source_hash=source_hash, saltenv=saltenv,
            source_hash_name=source_hash_name, context=context, defaults=variables, skip_verify=skip_verify, mode="0600",
            **_passed_on(kwargs),
        )
        if report["result"] is False:
            return "", {}, report["comment"]
        descriptor, path = tempfile.mkstemp()
        os.close(descriptor)
        os.replace(target, path)
    _rendered.add(path)
    return path, _checksum(path), ""


def manage_file(
    name: str, sfn: str | None, ret: Report | None, source: str | None, source_sum: dict[str, str] | None,
    user: object, group: object, mode: object, attrs: object, saltenv: str, backup: object,
    makedirs: bool = False, template: object = None, show_changes: bool = True, contents: object = None,
    dir_mode: object = None, follow_symlinks: bool = True, skip_verify: bool = False, keep_mode: bool = False,
    encoding: str | None = None, encoding_errors: str | None = None, **kwargs: object,
) -> Report:
    """Gives a file the content of `sfn`, `source` or `contents`, and its owner and mode."""
    content: dict[str, Any] = {}
    if contents is not None:
        content = {"contents": contents, "contents_newline": False, "encoding": encoding, "encoding_errors": encoding_errors}
    elif sfn and os.path.exists(sfn):
        content = {"source": sfn}
    elif source:
        checksum = source_sum and source_sum.get("hsum")
        content = {"source": source, "source_hash": checksum or None, "skip_verify": skip_verify}
    if keep_mode and source:
        content = {**content, "source": source, "skip_verify": True}
    try:
        report = _run(
            "managed", name, bool(shared.OPTS.get("test")), user=user, group=group, mode="keep" if keep_mode else mode,
            attrs=attrs, saltenv=saltenv, backup=backup or None, makedirs=makedirs, show_changes=show_changes,
            dir_mode=dir_mode, follow_symlinks=follow_symlinks, **content, **_passed_on(kwargs),
        )
    finally:
        if sfn in _rendered:
            _rendered.remove(sfn)
            os.remove(sfn)
    return _merged(ret, report)


def check_managed_changes(
    name: str, source: str | None, source_hash: str | None, source_hash_name: str | None,
    user: object, group: object, mode: object, attrs: object, template: str | None, context: object, defaults: object,
    saltenv: str, contents: object = None, skip_verify: bool = False, keep_mode: bool = False, **kwargs: object,
) -> Any:
    """What `manage_file` would change."""
    content: dict[str, Any] = {"contents": contents, "contents_newline": False}
    if contents is None:
        content = {"source": source, "source_hash": source_hash, "source_hash_name": source_hash_name, "template": template}
    report = _run(
        "managed", name, True, user=user, group=group, mode="keep" if keep_mode else mode, attrs=attrs, context=context,
        defaults=defaults, saltenv=saltenv, skip_verify=skip_verify, makedirs=True, **content, **_passed_on(kwargs),
    )
    if report["result"] is False:
        raise CommandExecutionError(report["comment"])
    return report["changes"]


def _name_of(find: Callable[[int], Any], number: int) -> object:
    try:
        return find(number)[0]
    except KeyError:
        return number


def check_perms(
    name: str, ret: Report | None, user: object, group: object, mode: object, attrs: object = None,
    follow_symlinks: bool = False, **kwargs: object,
) -> tuple[Report, dict[str, object]]:
    """Sets the owner and mode of what exists. Also returns those that it had."""
    if not os.path.lexists(name):
        raise CommandExecutionError(f"{name} does not exist")
    before = os.stat(name, follow_symlinks=follow_symlinks)
    test = bool(shared.OPTS.get("test"))
    if stat.S_ISLNK(before.st_mode):
        report = _run("symlink", name, test, target=os.readlink(name), user=user, group=group)
    elif stat.S_ISDIR(before.st_mode):
        report = _run("directory", os.path.realpath(name), test, user=user, group=group, mode=mode)
        changes = report["changes"]
        report["changes"] = changes.get(os.path.realpath(name), changes)
    else:
        report = _run("managed", name, test, user=user, group=group, mode=mode, attrs=attrs, replace=False, **_passed_on(kwargs))
    if report["result"] is not False:
        report["comment"] = ret.get("comment", "") if ret else ""
    had = {
        "luser": _name_of(pwd.getpwuid, before.st_uid),
        "lgroup": _name_of(grp.getgrgid, before.st_gid),
        "lmode": f"{stat.S_IMODE(before.st_mode):04o}",
    }
    return _merged(ret, report), had
