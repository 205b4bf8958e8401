"""A hand-made CuPy: a pool that calls memory hooks as CuPy's does."""

from .cuda.memory import SingleDeviceMemoryPool

pool = SingleDeviceMemoryPool()
empty = pool.malloc
