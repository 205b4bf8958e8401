"""JAX's arrays. The probe counts them as they come and go; the surveys here give it their sizes."""

from __future__ import annotations

import ctypes
import functools
import re
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import probe

NAME = b"JAX"
PLATFORM = "gpu"
UNSEEN_BYTES = 8 << 20
"""What JAX may hold beside its arrays, such as the constants of its compiled programs."""
ALIGNMENT = 256

_UNITS = {"": 1, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40}


def _statistic(client: Any, name: str) -> int:
    """The sum over its devices. An allocator with no figures cannot be checked, so it is an error."""
    return sum(device.memory_stats()[name] for device in client.local_devices())


def _buffer_of(array: Any) -> int:
    """Several arrays can share one. Asking could block while it is being computed, and then it is taken as new."""
    is_plain = array.is_ready() and len(array.sharding.device_set) == 1
    return int(array.unsafe_buffer_pointer()) if is_plain else id(array)


def _asked_for(error: object) -> int | None:
    """The bytes that an out-of-memory error names, 0 if it names none, or None for any other error."""
    if "RESOURCE_EXHAUSTED" not in str(error):
        return None
    found = re.search(r"allocate ([\d.]+) ?([KMGT]i|)[Bb]", str(error))
    return round(float(found[1]) * _UNITS[found[2]]) if found else 0


class _Surveyor:
    def __init__(self, library: ctypes.PyDLL, client: Any) -> None:
        self._library, self._client = library, client
        self._buffers: dict[int, int] = {}
        self.callback = probe.Survey(self.survey)

    def _measure(self, afresh: bool) -> None:
        """Of the arrays that share a buffer, the oldest is charged for it."""
        library, known = self._library, self._buffers
        self._buffers, charged = {}, set()
        for array in reversed(self._client.live_arrays()):
            key = id(array)
            if library.leakcov_jax_found(key) and key in known and not afresh:
                buffer = _buffer_of(array) if known[key] == key else known[key]
            else:
                buffer = _buffer_of(array)
                is_own = buffer not in charged and array.sharding.memory_kind in ("device", None)
                library.leakcov_jax_measured(key, array.on_device_size_in_bytes() if is_own else 0)
            if buffer != key and buffer not in charged:
                library.leakcov_jax_placed(key, buffer)
            self._buffers[key] = buffer
            charged.add(buffer)

    def survey(self, afresh: bool = False) -> None:
        with probe.guarded(NAME):
            self._library.leakcov_jax_begin_survey()
            self._measure(afresh)
            self._library.leakcov_jax_end_survey()

    def _agrees(self, theirs: int) -> bool:
        """JAX's allocator does not split a free chunk for a request of more than half its size."""
        ours: int = self._library.leakcov_held(NAME)
        return ours <= theirs <= 2 * (ours + ALIGNMENT * len(self._buffers)) + UNSEEN_BYTES

    def compare(self) -> None:
        with probe.guarded(NAME):
            self.survey(afresh=True)
            for pause in (0, 0.02, 0.1, 0.5):  # work that is still running holds buffers of its own
                time.sleep(pause)
                theirs = _statistic(self._client, "bytes_in_use")
                if self._agrees(theirs):
                    break
            self._library.leakcov_reserved(NAME, _statistic(self._client, "pool_bytes"))
            if (asked := _asked_for(getattr(sys, "last_value", None))) is not None:
                self._library.leakcov_ran_out(NAME, asked)
            self._library.leakcov_compared(NAME, theirs, self._agrees(theirs))


_surveyors: list[_Surveyor] = []


def survey() -> None:
    for surveyor in _surveyors:
        surveyor.survey()


def install(bridge: ModuleType) -> Callable[[], None]:
    """Returns the last survey, with its check against JAX's own counter."""
    start_backend = bridge._init_backend

    @functools.wraps(start_backend)
    def init_backend(*arguments: object, **keywords: object) -> Any:
        client = start_backend(*arguments, **keywords)
        with probe.guarded(NAME):
            library = probe.library()
            if library and client.platform == PLATFORM:
                if _surveyors:
                    raise RuntimeError("the first backend's arrays could no longer be followed")
                arrays = probe.checked_type(bridge.xla_client.ArrayImpl)
                _surveyors.append(_Surveyor(library, client))
                library.leakcov_jax_watch(arrays, _surveyors[0].callback)
        return client

    def compare() -> None:
        for surveyor in _surveyors:
            surveyor.compare()

    bridge._init_backend = init_backend  # type: ignore[attr-defined]
    return compare
