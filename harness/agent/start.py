"""Hooks each framework, and pytest, if and when the program imports it."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import ModuleType

from .imports import ImportWatcher

_HOOKS = {
    "cupy.cuda.memory_hook": "cupy_pool",
    "jax._src.xla_bridge": "jax_pool",
    "numba.cuda.cudadrv.driver": "numba_pool",
}
_HOOKED_BY_THE_PROBE = ("torch", "rmm")


@contextmanager
def _around_import(name: str, module: ModuleType) -> Iterator[None]:
    """A hook that fails leaves its pool unseen, and the report says so. It must never fail the import."""
    hooks = None
    with ExitStack() as stack:
        with suppress(Exception):
            from . import ending

            ending.arm()
            hooks = importlib.import_module(f"{__package__}.{_HOOKS[name]}") if name in _HOOKS else None
            if hasattr(hooks, "while_importing"):
                stack.enter_context(hooks.while_importing(module))  # type: ignore[union-attr]
        yield
    with suppress(Exception):
        if hooks:
            ending.last_checks.append(hooks.install(module))


@contextmanager
def _around_pytest(_: str, config: ModuleType) -> Iterator[None]:
    yield
    with suppress(AttributeError):
        config.default_plugins += (f"{__package__}.pytest_scopes",)  # type: ignore[attr-defined]


@contextmanager
def _around_ipython(_: str, module: ModuleType) -> Iterator[None]:
    yield
    with suppress(Exception):
        from . import cells

        cells.watch(module.CachingCompiler)


def start() -> None:
    sys.meta_path.insert(0, ImportWatcher(["_pytest.config"], _around_pytest))
    sys.meta_path.insert(0, ImportWatcher(["IPython.core.compilerop"], _around_ipython))
    sys.meta_path.insert(0, ImportWatcher([*_HOOKS, *_HOOKED_BY_THE_PROBE], _around_import))
