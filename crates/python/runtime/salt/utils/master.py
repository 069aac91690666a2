"""What a master has stored about its minions."""

from __future__ import annotations

from typing import Any

from _natron import shared


class MasterPillarUtil:
    """It gives what the master holds, and never asks a minion."""

    def __init__(self, tgt: object = "", tgt_type: str = "glob", *args: object, **kwargs: object) -> None:
        self.target = {"tgt": tgt, "tgt_type": tgt_type}

    def get_minion_pillar(self) -> Any:
        return shared.built_in("runners", "cache.pillar")(**self.target)

    def get_minion_grains(self) -> Any:
        return shared.built_in("runners", "cache.grains")(**self.target)
