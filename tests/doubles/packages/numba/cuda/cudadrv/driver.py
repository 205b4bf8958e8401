"""A hand-made numba driver, which queues its frees."""

import weakref

import fake_cuda


def cuMemFree(pointer):
    fake_cuda.free(pointer)


class _PendingDeallocs(list):
    def add_item(self, free, handle, size):
        self.append((free, handle))
        if len(self) > 10:
            for free, handle in self:
                free(handle)
            self.clear()


class AutoFreePointer:
    def __init__(self, pointer, size):
        self.device_pointer, self.device_pointer_value, self.size = pointer, pointer.value, size


class OwnedPointer:
    def __init__(self, memory):
        self._mem, self.device_pointer = weakref.proxy(memory), memory.device_pointer


class NumbaCUDAMemoryManager:
    def __init__(self):
        self.allocations, self.deallocations = {}, _PendingDeallocs()

    def _release(self, pointer, size):
        del self.allocations[pointer.value]
        self.deallocations.add_item(cuMemFree, pointer, size)

    def memalloc(self, size):
        pointer = fake_cuda.ctypes.c_uint64()
        fake_cuda.cuda.cuMemAlloc_v2(fake_cuda.byref(pointer), fake_cuda.c_size_t(size))
        self.allocations[pointer.value] = memory = AutoFreePointer(pointer, size)
        owned = OwnedPointer(memory)
        weakref.finalize(owned, self._release, pointer, size)
        return owned
