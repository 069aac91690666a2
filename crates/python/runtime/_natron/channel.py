"""The conversation with the parent. Either side may ask while it is being asked, so calls nest."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from salt.exceptions import CommandExecutionError, SaltException

from . import codec

HANDLERS: dict[str, Callable[..., object]] = {}


class Misuse(TypeError):
    """A function was given the wrong arguments."""


def describe(error: BaseException) -> dict[str, object]:
    """What went wrong, and the lines that led there, innermost first."""
    places: list[tuple[str, int]] = []
    trace = error.__traceback__
    while trace:
        places.insert(0, (trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    message = str(error) if isinstance(error, (SaltException, Misuse)) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename:
        message, places = f"{type(error).__name__}: {error.msg}", [(error.filename, error.lineno or 1)]
    library = os.path.dirname(os.__file__)
    own = [(file, line) for file, line in places if file[0] != "<" and ("-packages/" in file or not file.startswith(library))]
    return {"message": message, "is_misuse": isinstance(error, Misuse), "places": own}


class Channel:
    def __init__(self) -> None:
        # The socket leaves standard input, so that neither a module nor its subprocesses can read from it.
        self.reader, self.writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(0), "wb")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        self.turn = threading.RLock()
        self.pid = os.getpid()
        self.leads_group = False

    def send(self, line: bytes) -> None:
        with self.turn:
            self.writer.write(line)
            self.writer.flush()

    def receive(self) -> list[Any]:
        line = self.reader.readline()
        if not line:
            # The parent is gone, and no thread of a module's may outlive it.
            sys.stdout.flush()
            if self.leads_group:
                os.killpg(0, signal.SIGTERM)
            os._exit(0)
        message: list[Any] = codec.decode(line)
        return message

    def answer(self, request: str, args: list[Any]) -> None:
        try:
            reply = codec.encode(["ok", HANDLERS[request](*args)])
        except BaseException as error:  # noqa: BLE001 (`sys.exit` in a module fails only its own call)
            reply = codec.encode(["error", describe(error)])
        sys.stdout.flush()
        if os.getpid() != self.pid:
            os._exit(0)
        self.send(reply)

    def ask(self, request: str, *args: object) -> Any:
        if os.getpid() != self.pid:
            raise CommandExecutionError("a forked process cannot call Natron")
        with self.turn:
            self.send(codec.encode(["ask", request, args]))
            while True:
                kind, *content = self.receive()
                if kind == "ok":
                    return content[0]
                if kind == "error":
                    raise CommandExecutionError(content[0])
                self.answer(*content)

    def log(self, level: int, text: str) -> None:
        if os.getpid() == self.pid:
            self.send(codec.encode(["log", level, text]))


PARENT = Channel()
ask = PARENT.ask
