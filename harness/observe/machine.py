"""Facts about this machine and its GPUs."""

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
from typing import Any

from .. import __version__
from ..model.machine import Environment, Gpu
from ..model.places import ROOT
from ..model.records import Device
from .nvml import start_nvml


class NoGpuError(Exception):
    pass


def _checked(result: tuple[Any, ...]) -> Any:
    if int(result[0]):
        raise NoGpuError(f"the driver answered {result[0].name}")
    return result[-1]


def visible_gpus() -> list[Gpu]:
    """The GPUs that a program would see, in CUDA's order. No context is made."""
    try:
        from cuda.bindings import driver

        _checked(driver.cuInit(0))
    except (ImportError, RuntimeError) as error:
        raise NoGpuError("there is no NVIDIA driver (libcuda.so.1)") from error
    attributes = driver.CUdevice_attribute
    gpus = []
    for ordinal in range(_checked(driver.cuDeviceGetCount())):
        device = _checked(driver.cuDeviceGet(ordinal))
        major, minor = (
            _checked(driver.cuDeviceGetAttribute(getattr(attributes, f"CU_DEVICE_ATTRIBUTE_{name}"), device))
            for name in ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR")
        )
        name = _checked(driver.cuDeviceGetName(128, device)).partition(b"\0")[0].decode(errors="replace")
        identity = uuid.UUID(bytes=bytes(_checked(driver.cuDeviceGetUuid(device)).bytes))
        gpus.append(Gpu(name, f"GPU-{identity}", f"sm_{major}{minor}", _checked(driver.cuDeviceTotalMem(device))))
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


def describe(folders: Mapping[Path, str], devices: Sequence[Device] = ()) -> Environment:
    """Devices that the probe has already seen spare this process from starting the driver."""
    environment = _as_probed(devices) if devices else _survey()
    environment.leakcov, environment.date = __version__, time.strftime("%Y-%m-%d")
    environment.python, environment.host = platform.python_version(), socket.gethostname()
    environment.system, environment.places = f"{platform.system()} {platform.machine()}", _places(folders)
    with suppress(KeyError, OSError):
        environment.user = getpass.getuser()
    with suppress(KeyError, OSError):
        environment.system = f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {platform.machine()}"
    return environment
