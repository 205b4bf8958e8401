"""numba's device arrays. It queues their frees, so the driver hears of them late, or never."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import probe

NAME = b"numba"


def _address(pointer: Any) -> int:
    """It is a ctypes value, or one of cuda-python's."""
    return int(getattr(pointer, "value", pointer) or 0)


def install(driver: ModuleType) -> Callable[[], None]:
    """Returns the check against numba's own table of allocations."""
    allocate, queue_free = driver.NumbaCUDAMemoryManager.memalloc, driver._PendingDeallocs.add_item
    tables: dict[int, Any] = {}
    ours: set[int] = set()

    @functools.wraps(allocate)
    def memalloc(manager: Any, size: int, *more: object, **keywords: object) -> Any:
        memory = allocate(manager, size, *more, **keywords)
        with probe.guarded(NAME):
            library, address = probe.library(), _address(memory.device_pointer)
            if library and address:
                tables[id(manager.allocations)] = manager.allocations
                ours.add(address)
                library.leakcov_allocated(NAME, address, size)
        return memory

    @functools.wraps(queue_free)
    def add_item(queue: Any, free: Any, handle: Any, *more: object, **keywords: object) -> Any:
        with probe.guarded(NAME):
            library = probe.library()
            if library and free.__name__.endswith("cuMemFree") and _address(handle) in ours:
                ours.discard(_address(handle))
                library.leakcov_freed(NAME, _address(handle))
        return queue_free(queue, free, handle, *more, **keywords)

    def compare() -> None:
        with probe.guarded(NAME):
            library = probe.library()
            if library and tables:
                live = (memory for table in tables.values() for memory in list(table.values()))
                theirs = sum(memory.size for memory in live if type(memory) is driver.AutoFreePointer)
                library.leakcov_compared(NAME, theirs, theirs == library.leakcov_held(NAME))

    driver.NumbaCUDAMemoryManager.memalloc, driver._PendingDeallocs.add_item = memalloc, add_item
    return compare
