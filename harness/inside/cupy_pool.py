"""CuPy's memory pools, through a MemoryHook on every thread."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace

from . import probe

NAME = b"CuPy"
_AFTER_MALLOC, _BEFORE_FREE, _IGNORE = range(3)

_taken = 0
_watchers: list[type] = []


def _after_driver_call(*, mem_size: int, mem_ptr: int, **_: object) -> None:
    """CuPy tells no hook when it gives memory back, so this total is an upper bound of its reserve."""
    global _taken
    _taken += mem_size if mem_ptr else 0
    if library := probe.library():
        library.leakcov_reserved(NAME, _taken)


def _hook_this_thread(module: ModuleType) -> None:
    if library := probe.library():
        ignore = library.leakcov_cupy_method(_IGNORE)
        module.get_memory_hooks()["leakcov"] = SimpleNamespace(
            name="leakcov",
            alloc_preprocess=ignore,
            alloc_postprocess=_after_driver_call,
            malloc_preprocess=ignore,
            malloc_postprocess=library.leakcov_cupy_method(_AFTER_MALLOC),
            free_preprocess=library.leakcov_cupy_method(_BEFORE_FREE),
            free_postprocess=ignore,
        )


@contextmanager
def while_importing(module: ModuleType) -> Iterator[None]:
    """CuPy keeps each thread's hooks in a `threading.local`. It is given one that notices each new thread."""
    plain = threading.local

    class Watchful(threading.local):
        def __getattr__(self, name: str) -> object:
            if name == "tls" and not vars(self):
                self.is_hooked = True
                with probe.guarded(NAME):
                    _hook_this_thread(module)
            return super().__getattribute__(name)

    _watchers.append(Watchful)
    threading.local = Watchful
    try:
        yield
    finally:
        threading.local = plain


def _compare() -> None:
    with probe.guarded(NAME):
        library = probe.library()
        if library is None or not _taken:
            return
        pool_type = sys.modules["cupy.cuda.memory"].SingleDeviceMemoryPool
        theirs = sum(pool.used_bytes() for pool in gc.get_objects() if type(pool) is pool_type)
        library.leakcov_compared(NAME, theirs, theirs == library.leakcov_held(NAME))


def install(module: ModuleType) -> Callable[[], None]:
    """Returns the check against CuPy's own counter."""

    def finish() -> None:
        """CuPy still frees arrays while Python shuts down, when none of this could run any more."""
        _compare()
        with probe.guarded(NAME):
            while _watchers:
                delattr(_watchers.pop(), "__getattr__")
            module.get_memory_hooks().pop("leakcov", None)

    return finish
