"""Runs code around the import of some modules, without importing them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from importlib.machinery import ModuleSpec
from types import ModuleType

Around = Callable[[str, ModuleType], AbstractContextManager[None]]


class _Loader:
    """Stands in for a module's loader, and is gone before the module's code runs."""

    def __init__(self, spec: ModuleSpec, around: Around) -> None:
        self._spec, self._real, self._around = spec, spec.loader, around

    def __getattr__(self, name: str) -> object:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        assert self._real is not None
        self._spec.loader = module.__loader__ = self._real
        with self._around(self._spec.name, module):
            self._real.exec_module(module)


class ImportWatcher:
    def __init__(self, names: Collection[str], around: Around) -> None:
        self._names, self._around = set(names), around
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Another finder may ask all the others in turn, as this one does."""
        if name not in self._names or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = (getattr(finder, "find_spec", None) for finder in list(sys.meta_path))
            spec: ModuleSpec | None = next(filter(None, (find(name, path, target) for find in finders if find)), None)
        finally:
            self._finding.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec, self._around)  # type: ignore[assignment]
        return spec
