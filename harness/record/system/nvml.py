"""NVML, read from outside the program."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ...model.machine import Gpu


def start_nvml() -> Any:
    from cuda.bindings import nvml

    nvml.init_v2()
    return nvml


def free_bytes(gpu: Gpu) -> int | None:
    with suppress(Exception):  # NVML has an exception type for each of its many refusals
        nvml = start_nvml()
        return int(nvml.device_get_memory_info_v2(nvml.device_get_handle_by_uuid(gpu.uuid)).free)
    return None


class OutsideMeter:
    """NVML's per-process figure, for processes that the probe is not inside."""

    def __init__(self) -> None:
        self._devices: list[Any] = []
        with suppress(Exception):
            self._nvml = nvml = start_nvml()
            self._devices = [nvml.device_get_handle_by_index_v2(i) for i in range(nvml.device_get_count_v2())]

    def read(self, pids: Collection[int]) -> int | None:
        with suppress(Exception):
            listings = map(self._nvml.device_get_compute_running_processes_v3, self._devices)
            held = [int(p.used_gpu_memory) for listing in listings for p in listing if int(p.pid) in pids]
            return sum(held) if held and max(held) < 1 << 60 else None
        return None
