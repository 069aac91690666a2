"""Hears and fires the master's or the minion's events, through the parent."""

from __future__ import annotations

import fnmatch
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import shared
from .channel import ask

Event = dict[str, Any]
MATCHERS: dict[str, Callable[[str, str], object]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "find": lambda tag, wanted: wanted in tag,
    "regex": lambda tag, wanted: re.match(wanted, tag),
    "fnmatch": fnmatch.fnmatchcase,
}


def _matches(event: Event, tag: str, match_type: str | None) -> bool:
    return bool(MATCHERS[match_type or shared.OPTS.get("event_match_type") or "startswith"](event["tag"], tag))


class SaltEvent:
    """It reaches the master or the minion that runs this code, whatever directory and options it is given."""

    def __init__(self, node: str, sock_dir: object = None, opts: object = None, listen: bool = True, **unused: object) -> None:
        self.node = "master" if node == "master" else "minion"
        self.listener: int | None = None
        self.subscriptions: list[tuple[str, str | None]] = []
        self.pending: list[Event] = []
        if listen:
            self.connect_pub()

    def __enter__(self) -> SaltEvent:  # noqa: PYI034 (`Self` needs Python 3.11)
        return self

    def __exit__(self, *raised: object) -> None:
        self.destroy()

    def connect_pub(self, timeout: object = None) -> bool:
        if self.listener is None:
            self.listener = ask(self.node, "_listen", {})
        return True

    def destroy(self) -> None:
        if self.listener is not None:
            ask(self.node, "_stop_listening", {"listener": self.listener})
        self.listener = None

    close_pub = destroy

    def subscribe(self, tag: str | None = None, match_type: str | None = None) -> None:
        """Keeps the events that match, when they come while another tag is awaited."""
        if tag is not None:
            self.subscriptions.append((tag, match_type))

    def unsubscribe(self, tag: str, match_type: str | None = None) -> None:
        self.subscriptions = [own for own in self.subscriptions if own != (tag, match_type)]
        self.pending = [event for event in self.pending if self._is_subscribed(event)]

    def _is_subscribed(self, event: Event) -> bool:
        return any(_matches(event, *own) for own in self.subscriptions)

    def _next(self, tag: str, match_type: str | None, until: float) -> Event | None:
        for place, kept in enumerate(self.pending):
            if _matches(kept, tag, match_type):
                return self.pending.pop(place)
        self.connect_pub()
        while True:
            wait = min(max(until - time.monotonic(), 0), 3600)
            # One thread talks to the parent at a time, so a long wait there would hold up the others.
            is_alone = all(own is threading.current_thread() or own.name == "natron" for own in threading.enumerate())
            event: Event | None = ask(self.node, "_next_event", {"listener": self.listener, "wait": wait if is_alone else 0})
            if event and _matches(event, tag, match_type):
                return event
            if event and self._is_subscribed(event):
                self.pending.append(event)
            if not wait:
                return None
            if not event and not is_alone:
                time.sleep(min(wait, 0.02))

    def get_event(
        self,
        wait: float | None = 5,
        tag: str = "",
        full: bool = False,
        match_type: str | None = None,
        no_block: bool = False,
        auto_reconnect: bool = False,
    ) -> Any:
        """A `wait` of zero is for ever."""
        event = self._next(tag, match_type, time.monotonic() + (0 if no_block else wait or float("inf")))
        return event if full or event is None else event["data"]

    def get_event_noblock(self) -> Any:
        return self.get_event(full=True, no_block=True)

    def get_event_block(self) -> Any:
        return self.get_event(full=True, wait=0)

    def iter_events(self, tag: str = "", full: bool = False, match_type: str | None = None, auto_reconnect: bool = False) -> Iterator[Any]:
        while True:
            yield self.get_event(0, tag, full, match_type)

    def fire_event(self, data: Mapping[str, Any], tag: str, timeout: object = None) -> bool:
        if not tag or not isinstance(data, Mapping):
            raise ValueError("an event needs a tag, and a dictionary as its data")
        if self.node == "master":
            ask("master", "_fire_event", {"tag": tag, "data": dict(data)})
            return True
        if tag == "fire_master":
            events = data.get("events") or [data]
            return all(shared.FUNCTIONS["event.fire_master"](event["data"], event["tag"]) for event in events)
        return bool(ask("minion", "_fire_event", {"tag": tag, "data": dict(data)}))

    def fire_master(self, data: object, tag: str, timeout: object = None) -> bool:
        return self.fire_event({"tag": tag, "data": data, "events": None, "pretag": None}, "fire_master")


class MasterEvent(SaltEvent):
    def __init__(self, sock_dir: object = None, opts: object = None, listen: bool = True, **unused: object) -> None:
        super().__init__("master", listen=listen)


def get_event(node: str, sock_dir: object = None, opts: object = None, listen: bool = True, **unused: object) -> SaltEvent:
    return SaltEvent(node, listen=listen)


def get_master_event(opts: object, sock_dir: object, listen: bool = True, **unused: object) -> SaltEvent:
    return MasterEvent(listen=listen)


def tagify(suffix: object = "", prefix: str = "", base: str = "salt") -> str:
    parts = [base, prefix, *(suffix if isinstance(suffix, list) else [suffix])]
    return "/".join(str(part) for part in parts if part)
