"""Facts about this machine and its GPUs."""

import ctypes
import getpass
import os
import platform
import socket
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ... import __version__
from ...model.machine import Environment, Gpu
from ...model.places import ROOT
from ...model.records import Device
from .nvml import start_nvml


class NoGpuError(Exception):
    pass


_MAJOR, _MINOR = 75, 76
"""The device attributes that give the compute capability."""


def _call(driver: ctypes.CDLL, function: str, *arguments: object) -> None:
    if status := driver[function](*arguments):
        name = ctypes.c_char_p()
        driver.cuGetErrorName(status, ctypes.byref(name))
        raise NoGpuError(f"the driver answered {(name.value or b'an unknown error').decode()}")


def _number(driver: ctypes.CDLL, function: str, *arguments: int) -> int:
    """The driver writes an int or a size here; on a little-endian processor both read the same."""
    answer = ctypes.c_size_t()
    _call(driver, function, ctypes.byref(answer), *arguments)
    return answer.value


def _gpu(driver: ctypes.CDLL, ordinal: int) -> Gpu:
    device = _number(driver, "cuDeviceGet", ordinal)
    name, identity = ctypes.create_string_buffer(128), ctypes.create_string_buffer(16)
    _call(driver, "cuDeviceGetName", name, len(name), device)
    _call(driver, "cuDeviceGetUuid_v2", identity, device)
    major, minor = (_number(driver, "cuDeviceGetAttribute", part, device) for part in (_MAJOR, _MINOR))
    memory = _number(driver, "cuDeviceTotalMem_v2", device)
    return Gpu(
        name.value.decode(errors="replace"), f"GPU-{uuid.UUID(bytes=identity.raw)}", f"sm_{major}{minor}", memory
    )


def visible_gpus() -> list[Gpu]:
    """The GPUs that a program would see, in CUDA's order. No context is made.

    The driver is called directly, since NVIDIA's Python bindings cannot start one older than CUDA 12.
    """
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise NoGpuError("there is no NVIDIA driver (libcuda.so.1)") from error
    _call(driver, "cuInit", 0)
    gpus = [_gpu(driver, ordinal) for ordinal in range(_number(driver, "cuDeviceGetCount"))]
    if not gpus:
        raise NoGpuError("the driver sees no device")
    return gpus


def _places(folders: Mapping[Path, str]) -> dict[str, str]:
    """Later entries win where two are the same folder."""
    places = {Path(tempfile.gettempdir()): "<tmp>", Path(os.environ.get("HOME", "/")): "<home>", Path.cwd(): "<work>"}
    places |= {Path(sys.base_prefix): "<python>", Path(sys.prefix): "<python>", ROOT: "<leakcov>", **folders}
    public = {Path("/"), Path("/usr"), Path("/usr/local")}
    return {str(form): label for path, label in places.items() for form in {path.absolute(), path.resolve()} - public}


def _cuda_name(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _survey() -> Environment:
    environment = Environment()
    with suppress(Exception):
        nvml = start_nvml()
        environment.driver = nvml.system_get_driver_version()
        environment.cuda = _cuda_name(nvml.system_get_cuda_driver_version())
    try:
        environment.gpus = visible_gpus()
    except NoGpuError as error:
        environment.no_gpu = str(error)
    return environment


def _as_probed(devices: Sequence[Device]) -> Environment:
    gpus = [Gpu(device.name, device.uuid, f"sm_{device.capability}", device.memory_bytes) for device in devices]
    return Environment(
        gpus=list(dict.fromkeys(gpus)), driver=devices[0].driver or None, cuda=_cuda_name(devices[0].cuda_version)
    )


def describe(folders: Mapping[Path, str], devices: Sequence[Device] = (), survey: bool = True) -> Environment:
    """Devices that the probe has already seen spare this process from starting the driver."""
    environment = _as_probed(devices) if devices else _survey() if survey else Environment()
    environment.leakcov, environment.date = __version__, time.strftime("%Y-%m-%d")
    environment.python, environment.host = platform.python_version(), socket.gethostname()
    environment.system, environment.places = f"{platform.system()} {platform.machine()}", _places(folders)
    with suppress(KeyError, OSError):
        environment.user = getpass.getuser()
    with suppress(KeyError, OSError):
        environment.system = f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {platform.machine()}"
    return environment
