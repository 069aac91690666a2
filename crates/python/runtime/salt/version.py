"""The release of Salt whose behaviour Natron has."""

from _natron.channel import ask

__version__: str = ask("version")
__version_info__ = tuple(int(part) for part in __version__.split("."))
