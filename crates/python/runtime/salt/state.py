"""The arguments of a state that are not its function's."""

from _natron.channel import ask

STATE_INTERNAL_KEYWORDS = frozenset([*ask("keywords"), "__id__", "__sls__", "__env__", "__reqs__"])
