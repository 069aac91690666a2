"""The state tree's files, as the job's `cp` functions give them."""

from __future__ import annotations

from typing import Any

from _natron import shared


class Client:
    def __enter__(self) -> Client:  # noqa: PYI034 (Python 3.9 has no `Self`)
        return self

    def __exit__(self, *raised: object) -> None:
        self.destroy()

    def destroy(self) -> None:
        """It holds no connection of its own."""

    def cache_file(self, path: str, saltenv: str = "base") -> Any:
        return shared.FUNCTIONS["cp.cache_file"](path, saltenv)

    def cache_dir(self, path: str, saltenv: str = "base") -> Any:
        return shared.FUNCTIONS["cp.cache_dir"](path, saltenv)

    def hash_file(self, path: str, saltenv: str = "base") -> Any:
        return shared.FUNCTIONS["cp.hash_file"](path, saltenv)

    def file_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return shared.FUNCTIONS["cp.list_master"](saltenv, prefix)

    def list_states(self, saltenv: str = "base") -> Any:
        return shared.FUNCTIONS["cp.list_states"](saltenv)


def get_file_client(opts: object, pillar: bool = False, force_local: bool = False) -> Client:
    if pillar:
        raise NotImplementedError("Natron gives Python only the files of the state tree")
    return Client()
