"""Lets a test's Python snippet call the driver double through ctypes."""

import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

MIB = 1 << 20
cuda = ctypes.CDLL("libcuda.so.1")


def made(call, *arguments):
    handle = c_uint64()
    status = getattr(cuda, call)(byref(handle), *arguments)
    return None if status else handle


def start(device=0):
    cuda.cuInit(0)
    cuda.cuCtxSetCurrent(made("cuDevicePrimaryCtxRetain", device))


def alloc(size):
    return made("cuMemAlloc_v2", c_size_t(size))


def free(block):
    return cuda.cuMemFree_v2(block)


def words(*things, count=8):
    """Each is a number, what `made` returned, or a tensor."""
    numbers = (thing.data_ptr() if hasattr(thing, "data_ptr") else getattr(thing, "value", thing) for thing in things)
    return (c_uint64 * max(count, len(things)))(*numbers)


def parameters(*things):
    """The double's kernels take an int, and then a structure of eight words."""
    values = ctypes.c_int(), words(*things)
    pointers = (c_void_p * 2)(*map(ctypes.addressof, values))
    pointers.values = values
    return pointers


def launch(*things, stack=16, stream=None):
    cuda.cuLaunchKernel(c_void_p(stack), 1, 1, 1, 1, 1, 1, 0, stream, parameters(*things), None)


def copy(block=0):
    cuda.cuMemsetD8_v2(c_uint64(words(block)[0]), 0, c_size_t(0))


def upload(block, *things, offset=0):
    cuda.cuMemcpyHtoD_v2(c_uint64(words(block)[0] + offset), words(*things), c_size_t(8 * len(things)))
