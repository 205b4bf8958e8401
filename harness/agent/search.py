"""A breadth-first walk over Python's objects, which remembers how it reached each suspect tensor."""

from __future__ import annotations

import gc
import time
from collections.abc import Iterable
from contextlib import suppress

from .tensors import Reader, reader_for

MAX_HOPS = 16
"""A longer chain of references is known by its start."""

_ATOMS = (str, bytes, int, float, bool, complex, type(None), type(reader_for.__code__))
_UNREAD = Reader()

Chain = tuple[object, ...]


class Search:
    def __init__(self, keys: Iterable[int], seconds: float, barriers: Iterable[object]) -> None:
        """The walk does not pass through `barriers`."""
        self.found: dict[int, object] = {}
        self._missing = set(keys)
        self._deadline = time.monotonic() + seconds
        self._parents: dict[int, object] = dict.fromkeys(map(id, barriers))
        self._readers: dict[type, Reader | None] = {}
        self._chains: dict[int, Chain] = {}
        self._keep: list[object] = []  # some objects are made for the asking, and their ids must not be reused

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    @property
    def is_over(self) -> bool:
        return not self._missing or self.is_out_of_time

    def unseen(self, objects: Iterable[object]) -> list[object]:
        return [each for each in objects if id(each) not in self._parents]

    def _read(self, thing: object, reader: Reader) -> list[object]:
        links: list[object] = []
        with suppress(Exception):  # a sparse or fake tensor has no address
            if reader.key and (key := reader.key(thing)) in self._missing:
                self._missing.discard(key)
                self.found[key] = thing
        with suppress(Exception):
            if reader.links:
                links += reader.links(thing)
        self._keep += links
        return links

    def _reader(self, kind: type) -> Reader | None:
        self._readers[kind] = None
        with suppress(Exception):
            self._readers[kind] = reader_for(kind)
        return self._readers[kind]

    def walk(self, roots: Iterable[object]) -> None:
        parents, readers, atoms = self._parents, self._readers, frozenset(_ATOMS)
        queue = self.unseen(roots)
        parents.update(dict.fromkeys(map(id, queue)))
        for number, thing in enumerate(queue):
            if not number % 1024 and self.is_over:
                return
            children = gc.get_referents(thing)
            reader = readers.get(type(thing), _UNREAD)
            if reader is _UNREAD:
                reader = self._reader(type(thing))
            if reader:
                children += self._read(thing, reader)
            for child in children:
                if type(child) not in atoms and id(child) not in parents:
                    parents[id(child)] = thing
                    queue.append(child)

    def chain(self, thing: object) -> Chain:
        """From a root towards the object."""
        climbed = []
        while thing is not None and id(thing) not in self._chains:
            climbed.append(thing)
            thing = self._parents[id(thing)]
        chain = () if thing is None else self._chains[id(thing)]
        for step in reversed(climbed):
            self._chains[id(step)] = chain = chain if len(chain) == MAX_HOPS else (*chain, step)
        return chain


def in_cycle(thing: object, barriers: Iterable[object], most: int = 20_000) -> bool:
    queue, seen = [thing], set(map(id, barriers))
    for each in queue:
        for child in gc.get_referents(each):
            if child is thing:
                return True
            if id(child) not in seen and len(queue) < most and not isinstance(child, (type, *_ATOMS)):
                seen.add(id(child))
                queue.append(child)
    return False
