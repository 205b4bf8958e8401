"""Knows the frameworks' objects: the probe's key for a tensor, and the links that the collector cannot see."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

LONG_SUM = 16
"""A scalar that is the sum of so many is a running total, and no formula."""


class Reader(NamedTuple):
    key: Callable[[Any], int] | None = None
    links: Callable[[Any], Iterator[object]] | None = None


def _tensor_links(tensor: Any) -> Iterator[object]:
    yield tensor.grad if tensor.is_leaf else tensor.grad_fn


def _saved(node: Any, name: str) -> list[object]:
    """The raw form runs no hook. Unpacking could recompute a checkpoint."""
    with suppress(Exception):
        saved = getattr(node, name)
        return [each.data for each in (saved if isinstance(saved, tuple) else (saved,)) if each is not None]
    return []


def _graph_reader(node_type: type) -> Reader:
    names = [name for name in dir(node_type) if name.startswith("_raw_saved_")]

    def links(node: Any) -> Iterator[object]:
        for name in names:
            yield from _saved(node, name)
        yield getattr(node, "variable", None)
        for earlier, _ in node.next_functions:
            yield earlier

    return Reader(links=links)


_READERS = {
    ("torch", "Tensor"): Reader(lambda tensor: tensor.untyped_storage().data_ptr(), _tensor_links),
    ("torch", "UntypedStorage"): Reader(lambda storage: storage.data_ptr()),
    ("cupy", "_ndarray_base"): Reader(lambda array: id(array.data.mem)),
    ("cupy", "MemoryPointer"): Reader(lambda pointer: id(pointer.mem)),
    ("jaxlib", "ArrayImpl"): Reader(id),
    ("numba", "OwnedPointer"): Reader(lambda pointer: pointer._mem.device_pointer_value),
    ("rmm", "DeviceBuffer"): Reader(lambda buffer: buffer.ptr),
}


def look_of(thing: Any) -> dict[str, object]:
    """Its shape and type, such as "32 x 512 float32", and its own bytes."""
    with suppress(Exception):
        dtype = str(thing.dtype).rpartition(".")[2]
        return {"shape": f"{' x '.join(map(str, thing.shape)) or 'scalar'} {dtype}", "nbytes": int(thing.nbytes)}
    return {}


def sum_length(thing: Any) -> int:
    """How many additions lie behind a PyTorch tensor, one after another. It counts no further than LONG_SUM."""
    is_torch = reader_for(type(thing)) is _READERS["torch", "Tensor"]
    nodes: list[Any] = [thing.grad_fn] if is_torch else []
    length = 0
    while length < LONG_SUM and (sums := [node for node in nodes if type(node).__name__ == "AddBackward0"]):
        nodes, length = [earlier for earlier, _ in sums[0].next_functions], length + 1
    return length if is_torch and length and thing.numel() == 1 else 0


def is_graph_node(kind: type) -> bool:
    return any("next_functions" in vars(base) for base in kind.__mro__)


def is_tensor(thing: object) -> bool:
    reader = reader_for(type(thing))
    return reader is not None and reader.key is not None


def reader_for(kind: type) -> Reader | None:
    """Types are known by name, so that no framework is imported."""
    for base in kind.__mro__:
        if reader := _READERS.get((str(base.__module__).partition(".")[0], base.__name__)):
            return reader
    return _graph_reader(kind) if is_graph_node(kind) else None
