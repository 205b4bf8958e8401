"""Tensors from the hand-made caching allocator. `on_gpu` records a real PyTorch CPU tensor there."""

import ctypes
import itertools
import weakref
from ctypes import c_size_t, c_void_p

allocator = ctypes.CDLL("libc10_cuda.so")
allocator.made_uncached.restype = c_void_p
_addresses = itertools.count(1 << 40, 1 << 30)


def _record(owner, address, size):
    allocator.made(c_void_p(address), c_size_t(size))
    weakref.finalize(owner, allocator.released, c_void_p(address), c_size_t(size))


class Tensor:
    __module__ = "torch"
    is_leaf, grad = True, None

    def __init__(self, size=1 << 20):
        self._address = next(_addresses)
        _record(self, self._address, size)

    def untyped_storage(self):
        return self

    def data_ptr(self):
        return self._address


class Pinned(Tensor):
    def __init__(self, size=1 << 20):
        library, pointer = ctypes.CDLL("libtorch_cuda.so"), (c_void_p * 4)()
        library.pin(pointer, c_size_t(size))
        self._address = pointer[0]
        weakref.finalize(self, library.unpin, pointer)


def on_gpu(tensor):
    _record(tensor.untyped_storage(), tensor.data_ptr(), tensor.nbytes)
    return tensor
