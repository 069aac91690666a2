"""Decorators that add to Jinja."""

from __future__ import annotations

from typing import ClassVar

from salt.utils.decorators import Function


class JinjaFilter:
    salt_jinja_filters: ClassVar[dict[str, Function]] = {}

    def __init__(self, name: str | None = None) -> None:
        self.name = name

    def __call__(self, function: Function) -> Function:
        self.salt_jinja_filters[self.name or function.__name__] = function
        return function


class JinjaTest:
    salt_jinja_tests: ClassVar[dict[str, Function]] = {}

    def __init__(self, name: str | None = None) -> None:
        self.name = name

    def __call__(self, function: Function) -> Function:
        self.salt_jinja_tests[self.name or function.__name__] = function
        return function


jinja_filter, jinja_test = JinjaFilter, JinjaTest
