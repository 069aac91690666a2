"""Calls on this minion, and from a master on its minions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from _natron import shared
from _natron.channel import ask


class Caller:
    def __init__(self, c_path: object = None, mopts: object = None) -> None:
        self.opts = shared.OPTS

    def cmd(self, fun: str, *args: object, **kwargs: object) -> Any:
        return shared.FUNCTIONS[fun](*args, **kwargs)

    function = cmd


class LocalClient:
    """It reaches the master that runs this code, whatever configuration it is given."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        self.opts = shared.OPTS

    def __enter__(self) -> LocalClient:  # noqa: PYI034 (`Self` needs Python 3.11)
        return self

    def __exit__(self, *raised: object) -> None:
        pass

    def destroy(self) -> None:
        pass

    def _run(
        self, tgt: object, fun: str, arg: Sequence[object] = (), timeout: object = None, tgt_type: str = "glob", **more: object
    ) -> dict[str, dict[str, Any]]:
        job = {"tgt": tgt, "fun": fun, "arg": list(arg), "timeout": timeout, "tgt_type": tgt_type, **more}
        reports: dict[str, dict[str, Any]] = ask("master", "_gather", job)
        return reports

    def cmd(self, *args: Any, full_return: bool = False, **kwargs: Any) -> dict[str, Any]:
        """A minion that did not return has False."""
        reports = self._run(*args, **kwargs).items()
        return {name: "ret" in report and (report if full_return else report["ret"]) for name, report in reports}

    def cmd_async(self, tgt: object, fun: str, arg: Sequence[object] = (), tgt_type: str = "glob", **more: object) -> Any:
        """Gives the job's id, or 0 if the target means no minion."""
        return ask("master", "_publish", {"tgt": tgt, "fun": fun, "arg": list(arg), "tgt_type": tgt_type, **more}) or 0

    def cmd_iter(self, *args: Any, **kwargs: Any) -> Iterator[dict[str, Any]]:
        return ({name: report} for name, report in self._run(*args, **kwargs).items() if "ret" in report)

    def cmd_batch(
        self, tgt: object, fun: str, arg: Sequence[object] = (), tgt_type: str = "glob", batch: object = "10%", **more: Any
    ) -> Iterator[dict[str, Any]]:
        """Unlike `cmd_iter`, it gives bare results."""
        found = self.cmd_iter(tgt, fun, arg, tgt_type=tgt_type, batch=str(batch), **more)
        return ({name: report["ret"]} for one in found for name, report in one.items())


get_local_client = LocalClient
