import itertools

from .memory_hook import get_memory_hooks

_addresses = itertools.count(1 << 40, 1 << 30)


def _tell(event, **facts):
    for hook in get_memory_hooks().values():
        getattr(hook, event)(device_id=0, **facts)


class MemoryPointer:
    def __init__(self, pool, size):
        self.pool, self.size, self.ptr = pool, size, next(_addresses)

    @property
    def mem(self):
        return self

    def __del__(self, tell=_tell):
        tell("free_preprocess", mem_size=self.size, mem_ptr=self.ptr)
        self.pool.used -= self.size


class SingleDeviceMemoryPool:
    used = reserved = 0

    def used_bytes(self):
        return self.used

    def malloc(self, size):
        if self.used + size > self.reserved:
            self.reserved += size
            _tell("alloc_postprocess", mem_size=size, mem_ptr=1)
        self.used += size
        pointer = MemoryPointer(self, size)
        _tell("malloc_postprocess", size=size, mem_size=size, mem_ptr=pointer.ptr)
        return pointer
