"""Finds which of many wildcard patterns match a name, without trying each."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Generic, TypeVar

T = TypeVar("T")

_WILDCARD = re.compile(r"[*?]|\[!?\]?[^\]]*\]")
_ESCAPE = re.compile(r"\[([*?[])\]")


class Patterns(Generic[T]):
    """Values by pattern. A pattern with no wildcard is looked up; any other must first share its longest text."""

    def __init__(self) -> None:
        self._exact: dict[str, list[T]] = defaultdict(list)
        self._wild: list[tuple[str, str, T]] = []
        self._known: dict[str, list[T]] = {}

    def add(self, pattern: str, value: T) -> None:
        if _WILDCARD.search(_ESCAPE.sub("", pattern)):
            self._wild.append((max(_WILDCARD.split(pattern), key=len), pattern, value))
        else:
            self._exact[_ESCAPE.sub(r"\1", pattern)].append(value)

    def _wild_matches(self, name: str) -> list[T]:
        if name not in self._known:
            self._known[name] = [v for text, pattern, v in self._wild if text in name and fnmatchcase(name, pattern)]
        return self._known[name]

    def matching(self, names: Iterable[str]) -> list[T]:
        found: list[T] = []
        for name in names:
            found += self._exact.get(name, ())
            if self._wild:
                found += self._wild_matches(name)
        return found

    def __bool__(self) -> bool:
        return bool(self._exact or self._wild)
