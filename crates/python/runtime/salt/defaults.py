"""A default that differs from None."""

NOT_SET = object()
DEFAULT_TARGET_DELIM = ":"
