"""The master's and the minion's events."""

from _natron.events import MasterEvent, SaltEvent, get_event, get_master_event, tagify

__all__ = ["MasterEvent", "SaltEvent", "get_event", "get_master_event", "tagify"]
