"""Hooks each framework if and when the program imports it, and closes the pools' record when its work is over."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import ModuleType

from .imports import ImportWatcher

_HOOKS = {
    "cupy.cuda.memory_hook": "cupy_pool",
    "jax._src.xla_bridge": "jax_pool",
    "numba.cuda.cudadrv.driver": "numba_pool",
}
_HOOKED_BY_THE_PROBE = ("torch", "rmm")

_last_checks: list[Callable[[], None]] = []
_armed = False


def _finish() -> None:
    from . import holders, probe

    library = probe.library()
    if library is None:
        return
    while _last_checks:
        _last_checks.pop()()
    library.leakcov_close_pools()
    probe.note_holders(library, holders.find(probe.suspects(library)))


def _arm() -> None:
    """The work is over when the program's threads have ended. `atexit` is too late: frameworks tidy up there."""
    import threading

    global _armed
    if _armed:
        return
    _armed = True
    join_threads = threading._shutdown  # type: ignore[attr-defined]

    def shutdown() -> None:
        threading._shutdown = join_threads  # type: ignore[attr-defined]
        join_threads()
        with suppress(Exception):
            _finish()

    threading._shutdown = shutdown  # type: ignore[attr-defined]


@contextmanager
def _around_import(name: str, module: ModuleType) -> Iterator[None]:
    """A hook that fails leaves its pool unseen, and the report says so. It must never fail the import."""
    hooks = None
    with ExitStack() as stack:
        with suppress(Exception):
            _arm()
            hooks = importlib.import_module(f"{__package__}.{_HOOKS[name]}") if name in _HOOKS else None
            if hasattr(hooks, "while_importing"):
                stack.enter_context(hooks.while_importing(module))  # type: ignore[union-attr]
        yield
    with suppress(Exception):
        if hooks:
            _last_checks.append(hooks.install(module))


def start() -> None:
    sys.meta_path.insert(0, ImportWatcher([*_HOOKS, *_HOOKED_BY_THE_PROBE], _around_import))
