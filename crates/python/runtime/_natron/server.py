"""What the parent may ask."""

from __future__ import annotations

import contextlib
import fnmatch
import inspect
import io
import logging
import os
from collections.abc import Callable, Iterator
from typing import Any

from . import loader, objects, shared
from .channel import HANDLERS, PARENT, Misuse, ask, describe
from .codec import WithObjects

Function = Callable[..., Any]
Arguments = dict[str, Any]
NEEDS: dict[object, str] = {inspect.Parameter.VAR_POSITIONAL: "rest", inspect.Parameter.VAR_KEYWORD: "extra"}
# What the modules have been told of the running state.
running: Arguments = {}


def handler(function: Function) -> Function:
    def handle(*args: object) -> object:
        shared.expire()
        return function(*args)

    HANDLERS[function.__name__] = handle
    return function


def _declaration(function: Function, origin: str) -> Arguments:
    def parameter(own: inspect.Parameter) -> list[object]:
        if own.default is own.empty:
            return [own.name, NEEDS.get(own.kind, "required"), None]
        return [own.name, "optional", own.default]

    signature = inspect.signature(function)
    doc = inspect.getdoc(function) or f"Arguments: {signature}"
    if origin:
        doc += f"\n\nIt comes from {origin}."
    return {"doc": doc, "params": [parameter(own) for own in signature.parameters.values()]}


def _takes_any_name(function: Function) -> bool:
    return any(own.kind is own.VAR_KEYWORD for own in inspect.signature(function).parameters.values())


def _named(function: Function, offered: Arguments) -> Arguments:
    """Those of the offered arguments that a function takes."""
    names = inspect.signature(function).parameters
    return offered if _takes_any_name(function) else {name: offered[name] for name in offered if name in names}


@handler
def module(kind: str, name: str, only_claimed: bool) -> Arguments:
    functions = loader.of(kind).module(name, only_claimed)
    problem = None if functions else loader.of(kind).problem(name)
    return {"functions": {key: _declaration(own, loader.of(kind).origin(own)) for key, own in functions.items()}, "problem": problem}


@handler
def names(kind: str) -> list[str]:
    return list(loader.of(kind).everything())


@handler
def installed_names(kind: str, patterns: list[str]) -> list[str]:
    def is_wanted(module: str) -> bool:
        return not patterns or any(fnmatch.fnmatchcase(module, pattern or "*") for pattern in patterns)

    modules = {module for file in loader.of(kind).from_salt for module in file.claims if is_wanted(module)}
    return [f"{module}.{function}" for module in sorted(modules) for function in loader.of(kind).module(module)]


@handler
def forget() -> None:
    loader.forget()


@handler
def call(kind: str, name: str, args: list[Any], kwargs: Arguments) -> tuple[object, object]:
    """Returns the function's value, and the status that it set."""
    function = loader.of(kind).function(name)
    # The job's details go only to a function that takes them.
    kwargs = {key: value for key, value in kwargs.items() if not key.startswith("__") or _takes_any_name(function)}
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise Misuse(error) from None
    try:
        value = function(*args, **kwargs)
    finally:
        status = shared.CONTEXT.pop("retcode", None)
    return value, status


@handler
def engine(module: str, arguments: object) -> None:
    from . import engines

    engines.run(module, arguments)


@handler
def for_template(target: str, name: str, arguments: list[Any]) -> object:
    """Calls a `function`, or uses an `object`. Returns the result, and what changed in the arguments."""
    watched = objects.Watched(arguments)
    args, kwargs = arguments
    result = call("modules", name, args, kwargs) if target == "function" else objects.OPERATIONS[name](*args, **kwargs)
    return WithObjects([result, watched.changes()])


@handler
def jinja_addition(kind: str, name: str, candidates: list[list[str]]) -> object:
    from salt.utils.decorators import jinja

    files = [file for of, stem in candidates for file in loader.of(of).own if file.stem == stem]
    for file in files:
        file.load()
    added = jinja.JinjaFilter.salt_jinja_filters if kind == "filter" else jinja.JinjaTest.salt_jinja_tests
    return WithObjects(added.get(name))


def _tell_states(variables: Arguments) -> None:
    running.clear()
    running.update(variables)
    loader.GLOBALS.update(variables)
    for file in loader.of("states").loaded():
        if file.module:
            vars(file.module).update(variables)


@contextlib.contextmanager
def _within_state(variables: Arguments, test: bool, umask: int | None) -> Iterator[None]:
    outer, was_test = dict(running), shared.OPTS.get("test")
    mask = None if umask is None else os.umask(umask)
    shared.OPTS["test"] = test
    _tell_states(variables)
    try:
        yield
    finally:
        _tell_states(outer)
        shared.OPTS["test"] = was_test
        if mask is not None:
            os.umask(mask)


@handler
def state(name: str, low: Arguments, offered: Arguments, saltenv: str, test: bool, umask: int | None) -> object:
    function = loader.of("states").function(name)
    variables = {"__low__": low, "__env__": saltenv, "__sls__": low.get("__sls__"), "__user__": shared.OPTS.get("user")}
    with _within_state(variables, test, umask):
        if name.endswith(".mod_init"):
            function(low)
            return {"name": low.get("name"), "result": True, "changes": {}, "comment": ""}
        wanted = inspect.signature(function).parameters
        return function(**_named(function, {**{key: low[key] for key in low if key in wanted}, **offered}))


@handler
def grains(known: Arguments) -> list[Arguments]:
    """What each grain function gives, and why any gave nothing."""
    results: list[Arguments] = []
    for name, function in loader.of("grains").everything().items():
        try:
            offered = {"grains": known, "proxy": None}
            found = function(**{key: offered[key] for key in inspect.signature(function).parameters if key in offered})
        except BaseException as error:  # noqa: BLE001 (the other grains are still wanted)
            results.append({"name": name, "problem": describe(error)})
            continue
        if isinstance(found, dict):
            known.update(found)
            results.append({"name": name, "grains": found})
    results += [{"name": file.stem, "problem": file.problem} for file in loader.of("grains").own if _is_fault(file)]
    return results


def _is_fault(file: loader.File) -> bool:
    return bool(file.problem and file.problem["places"])


@handler
def script(renderer: str, path: str, source: str, variables: Arguments) -> object:
    """Renders a file with `py`, `pyobjects` or `mako`."""
    usual = {"salt": shared.FUNCTIONS, "grains": shared.GRAINS, "pillar": shared.PILLAR, "opts": shared.OPTS}
    if renderer == "pyobjects":
        from . import pyobjects

        return pyobjects.render(path, source, variables)
    if renderer == "mako":
        from . import mako_renderer

        return mako_renderer.render(source, {**usual, **variables})
    variables = {**variables, "__env__": variables.get("saltenv"), "__sls__": variables.get("sls", "")}
    loaded = loader.execute(path, "natron_rendered", source)
    # As in Salt, these replace the file's own names, so `salt` is the functions even after `import salt.utils`.
    vars(loaded).update({**usual, **variables})
    if not hasattr(loaded, "run"):
        raise Misuse("a `py` template needs a function `run`")
    return loaded.run()


@handler
def render(name: str, data: object, saltenv: str, sls: str, offered: Arguments) -> object:
    """Runs one of the site's own renderers, which read text as a file."""
    function = loader.of("renderers").function(f"{name}.render")
    rendered = function(io.StringIO(data) if isinstance(data, str) else data, saltenv, sls, **_named(function, offered))
    return rendered.getvalue() if isinstance(rendered, io.StringIO) else rendered


class Forward(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            PARENT.log(record.levelno, self.format(record))
        except (TypeError, ValueError):
            PARENT.log(record.levelno, str(record.msg))


def _log_to_parent() -> None:
    # Salt gives every logger these levels too.
    for name, level in (("trace", 5), ("garbage", 1), ("profile", 15)):
        setattr(logging.Logger, name, lambda self, *args, _level=level, **kwargs: self.log(_level, *args, **kwargs))
    logging.root.addHandler(Forward())
    logging.root.setLevel(ask("log_level"))


def serve() -> None:
    loader.GLOBALS.update(shared.GLOBALS)
    loader.OF_KIND["runners"] = {"__salt__": shared.RUNNERS, "__jid_event__": shared.JobEvents()}
    # The parent answers nothing meanwhile, so this is no `handler`.
    HANDLERS["inspect"] = lambda *args: WithObjects(objects.inspect(*args))
    _log_to_parent()
    loader.forget()
    PARENT.send(b'["ok", null]\n')
    while True:
        _, request, args = PARENT.receive()
        PARENT.answer(request, args)
