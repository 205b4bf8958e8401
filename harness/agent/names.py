"""Spells a chain of references as the program would: `trainer.history['loss']`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import CellType, FunctionType, MemberDescriptorType

MAX_KEY = 40


def _attributes(thing: object) -> Iterator[tuple[str, object]]:
    """Read without running any of the object's own code."""
    with suppress(AttributeError, TypeError):
        yield from list(object.__getattribute__(thing, "__dict__").items())
    if isinstance(thing, FunctionType):
        yield from zip(thing.__code__.co_freevars, thing.__closure__ or ())
        yield "__defaults__", thing.__defaults__
    for base in type(thing).__mro__:
        for name, slot in vars(base).items():
            if isinstance(slot, MemberDescriptorType):
                with suppress(AttributeError):
                    yield name, slot.__get__(thing)


def attribute_name(owner: object, value: object) -> str | None:
    return next((str(name) for name, each in _attributes(owner) if each is value), None)


def _subscript(container: object, value: object) -> str | None:
    if isinstance(container, dict):
        key = next((key for key, each in dict.items(container) if each is value), None)
        return f"[{repr(key)[:MAX_KEY]}]" if type(key) in (str, int) else "[...]"
    if type(container) in (list, tuple):
        assert isinstance(container, (list, tuple))
        return next((f"[{index}]" for index, each in enumerate(container) if each is value), None)
    return None


def spell(chain: Sequence[object]) -> str:
    """What follows the name of the chain's first object. An object's `__dict__` or closure is no step of its own."""
    words, at = "", 0
    while at + 1 < len(chain):
        owner, ahead = chain[at], chain[at + 1 : at + 3]
        named = ((hops, attribute_name(owner, each)) for hops, each in reversed(list(enumerate(ahead, start=1))))
        hops, name = next(((hops, name) for hops, name in named if name), (1, None))
        if name:
            words += f".{name}"
        elif not isinstance(owner, CellType):
            words += _subscript(owner, ahead[0]) or ""
        at += hops
    return words
