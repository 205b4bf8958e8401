"""CuPy's memory pools. The probe records their arrays; this gives it the types, the reserve and the failures."""

from __future__ import annotations

import ctypes
import functools
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from . import probe

NAME = b"CuPy"


def _after(owner: Any, name: str, then: Callable[..., None]) -> None:
    """Adds to a method. An extension type refuses `setattr`, so its dictionary is reached directly."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def both(*arguments: object, **keywords: object) -> object:
        result = method(*arguments, **keywords)
        with probe.guarded(NAME):
            then(*arguments, **keywords)
        return result

    try:
        setattr(owner, name, both)
    except TypeError:
        gc.get_referents(vars(owner))[0][name] = both
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


class _Watch:
    def __init__(self, library: ctypes.PyDLL, module: Any) -> None:
        types = probe.checked_type(module.PooledMemory), probe.checked_type(module.MemoryPointer)
        self._library, self._module = library, module
        self._pools: dict[int, Callable[[], Any]] = {}
        self._callback = probe.Visit(self._note_reserve)
        _after(module.PooledMemory, "free", lambda memory: library.leakcov_freed(NAME, id(memory)))
        _after(module.OutOfMemoryError, "__init__", lambda _, size, *more, **named: library.leakcov_ran_out(NAME, size))
        library.leakcov_cupy_watch(*types, self._callback)

    def _note_reserve(self, memory: Any) -> None:
        """`memory.pool` is a weak reference."""
        with probe.guarded(NAME):
            self._pools[id(memory.pool)] = memory.pool
            self._pools = {key: reference for key, reference in self._pools.items() if reference() is not None}
            self._library.leakcov_reserved(NAME, sum(pool().total_bytes() for pool in self._pools.values()))

    def compare(self) -> None:
        with probe.guarded(NAME):
            everything = probe.listed_by(gc.get_objects)
            pools = (found for found in everything if type(found) is self._module.SingleDeviceMemoryPool)
            theirs = sum(pool.used_bytes() for pool in pools)
            self._library.leakcov_compared(NAME, theirs, theirs == self._library.leakcov_held(NAME))


_watches: list[_Watch] = []
_triggers: list[type] = []


def _disarm() -> None:
    while _triggers:
        delattr(_triggers.pop(), "__getattribute__")


def _watch_once_the_driver_is_loaded() -> None:
    if library := probe.library():
        with probe.guarded(NAME):
            _disarm()
            if not _watches:
                _watches.append(_Watch(library, sys.modules["cupy.cuda.memory"]))


@contextmanager
def while_importing(module: ModuleType) -> Iterator[None]:
    """The probe comes with the driver, which CuPy loads late. But before each allocation CuPy looks for memory
    hooks in a `threading.local`, so it is given one that notices."""
    plain = threading.local

    class Trigger(threading.local):
        def __getattribute__(self, name: str) -> object:
            _watch_once_the_driver_is_loaded()
            return super().__getattribute__(name)

    _triggers.append(Trigger)
    threading.local = Trigger
    try:
        yield
    finally:
        threading.local = plain


def install(module: ModuleType) -> Callable[[], None]:
    """Returns the check against CuPy's own counter."""

    def finish() -> None:
        """CuPy still frees arrays while Python shuts down, when none of this could run any more."""
        _disarm()
        for watch in _watches:
            watch.compare()

    return finish
