"""Natron runs only on Linux, and is never a proxy."""


def is_linux() -> bool:
    return True


def _never() -> bool:
    return False


is_windows = is_darwin = is_freebsd = is_netbsd = is_openbsd = is_sunos = is_smartos = is_aix = is_junos = is_proxy = _never
