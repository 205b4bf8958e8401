"""Finds the structures in a copy of a scratch file."""

import ctypes
import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .layout import CONSTANTS, STRUCTURES, names

_TYPES = names("CHUNK_")
_HEAD = struct.Struct("qq")


def text(data: bytes | bytearray) -> str:
    return data.partition(b"\0")[0].decode(errors="surrogateescape")


class Chunks:
    def __init__(self, data: bytearray, used: int) -> None:
        self.data = data
        self.spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        """For each type of chunk, where each one's payload starts and ends."""
        at = CONSTANTS["FIRST_CHUNK"]
        while at < used:
            kind, size = _HEAD.unpack_from(data, at)
            if size <= _HEAD.size or at + size > len(data):
                raise ValueError("a chunk runs past the end of the file")
            self.spans[_TYPES[kind]].append((at + _HEAD.size, at + size))
            at += size

    def at(self, name: str, position: int) -> Any:
        return STRUCTURES[name].from_buffer(self.data, position)

    def array(self, name: str, position: int, count: int) -> Any:
        return (STRUCTURES[name] * count).from_buffer(self.data, position)

    def each(self, name: str, chunk: str | None = None) -> dict[int, Any]:
        """The structure that each chunk of a type starts with, by its position."""
        return {start: self.at(name, start) for start, _ in self.spans[chunk or name]}

    def entries(self) -> Iterator[Any]:
        """Without the unused ones, and a source's own."""
        size, unlisted = ctypes.sizeof(STRUCTURES["entry"]), CONSTANTS["UNLISTED"]
        for start, end in self.spans["entries"]:
            slab = self.array("entry", start, (end - start) // size)
            yield from (entry for entry in slab if entry.state and not entry.traits & unlisted)
