"""Reads stacks: which lines of the user's made a call, through which library, and who owns the result."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from ...model.analysis import Origin
from ...model.frames import place_of, short_name, step_name
from ...model.records import PARTS, Capture, Frame, Site
from .libraries import BINDINGS, LIBRARIES, OPENMP, RUNTIME, SYSTEM, Role, library_named

_SYSTEM_FILE = re.compile(
    r"^<frozen|/(site|dist)-packages/|/lib/python\d|^/usr/include/|/include/c\+\+/|\.stub\.c$|tmpxft_|^\.\./sysdeps"
    r"|/include/(thrust|cub|rmm|cccl|crt)/|/nvtx3/|/cuda_runtime\w*\.h$|/cuda[^/]*/(targets/[^/]+/)?(bin/\.\./)?include/"
    r"|/include/g(test|mock)/|/google(test|mock)/src/"
    r"|^<(eval_with_key|torch|exec)|/torchinductor_\w+/|/\w\w/c[a-z0-9]{51}\.py$"  # what torch.compile generates
)
_INTERPRETER = re.compile(r"/(lib)?python[\d.]*(\.so.*)?$")
_ENTRY_POINT_SUFFIX = re.compile(r"(_v\d+|_ptsz|_ptds)+$")
_STUB = re.compile(r"(\S+ )?_*(wrapper_+)?device_stub_")
_TEST_RUNNER = "/_pytest/runner.py"
_ENTRY_SCRIPT = re.compile(r"/bin/[^/.]+$")
_FRAMEWORK_PACKAGES = {"cuda", "rmm", "numba_cuda", *(name for row in LIBRARIES.values() for name in row.packages)}
_THIN = {library.name for library in LIBRARIES.values() if library.role is Role.THIN}
_HEADER_ONLY = LIBRARIES["RMM"]


@lru_cache(maxsize=1 << 12)
def _library_of_module(module: str) -> str | None:
    return next((library.name for library in LIBRARIES.values() if re.search(library.module, module)), None)


@lru_cache(maxsize=1 << 12)
def _library_of_file(file: str) -> str | None:
    return next((library.name for library in LIBRARIES.values() if re.search(library.file, file)), None)


def _layer(frame: Frame) -> str | None:
    """The library that a frame belongs to, or None for the user's own code."""
    if (name := _library_of_module(frame.module)) is not None:
        return name
    if name := _library_of_file(frame.file):
        return name
    if re.match(_HEADER_ONLY.function, frame.function):
        return _HEADER_ONLY.name
    is_stub = _STUB.match(frame.function)
    if frame.file and not _SYSTEM_FILE.search(frame.file) and not is_stub:
        return None
    for library in LIBRARIES.values():
        if re.match(library.function, frame.function):
            return library.name
    if package := re.search(r"-packages/(\w+)", frame.module):
        return package[1]
    return SYSTEM if frame.file or is_stub or not frame.module else None


class _Reading(Struct, gc=False):
    """One frame, read once however many stacks it is in."""

    frame: Frame
    layer: str | None
    place: str
    function: str
    step: str
    is_stub: bool
    is_interpreter: bool
    is_innermost: bool


def _read(frame: Frame) -> _Reading:
    place, function = place_of(frame), short_name(frame.function)
    is_stub, is_interpreter = bool(_STUB.match(frame.function)), _is_interpreter(frame.module)
    layer, step = _layer(frame), step_name(function, place)
    is_innermost = bool(layer and re.match(library_named(layer).innermost_function, frame.function))
    return _Reading(frame, layer, place, function, step, is_stub, is_interpreter, is_innermost)


@lru_cache(maxsize=1 << 12)
def _is_interpreter(module: str) -> bool:
    return bool(_INTERPRETER.search(module))


@lru_cache(maxsize=1 << 10)
def _driver_call(api: str) -> str:
    return _ENTRY_POINT_SUFFIX.sub("", api)


def _public_name(function: str) -> str | None:
    """The name that the program's source uses. An address alone cannot tell an alias from its original."""
    name = _driver_call(short_name(function).partition("<")[0].rpartition(" ")[2])
    name = re.sub(r"^acc_(p|present_or_)(?=create|copyin)", "acc_", name)
    name = re.sub(r"^p(?=nccl)", "", name)
    if name.startswith("__tgt_target"):
        return "omp target enter data" if "data_begin" in name else "omp target"
    if name.startswith("GOMP_target"):
        return "omp target enter data" if "enter" in name else "omp target"
    if name.startswith("GOACC_"):
        return {"GOACC_data_start": "acc data", "GOACC_declare": "acc declare"}.get(
            name, "acc enter data" if "enter" in name else "acc parallel"
        )
    return None if not name or name.startswith(("libcudart_static", "__")) else name


def _owner(inner: Sequence[_Reading]) -> str | None:
    names = dict.fromkeys(reading.layer or SYSTEM for reading in inner)
    # An installed extension that allocates for itself is not the framework that happened to call it.
    asker = next((name for name in names if name not in LIBRARIES or LIBRARIES[name].role is Role.FRAMEWORK), None)
    frames = [reading.frame for reading in inner]
    for library in map(library_named, names):
        if library.role is Role.FRAMEWORK and library.name != asker:
            continue
        own = (re.search(library.own_module, f.module) or re.search(library.own_function, f.function) for f in frames)
        if any(own):
            return library.name
    return None


class _Entry(NamedTuple):
    """How the user's code entered the driver."""

    library: str | None
    call: str | None
    owner: str | None
    asker: str | None


def _entry(inner: Sequence[_Reading]) -> _Entry:
    layers = [reading.layer or SYSTEM for reading in inner]
    library = next((name for name in reversed(layers) if name not in _THIN), None)
    library = library or next((name for name in (BINDINGS, RUNTIME) if name in layers), None)
    outermost = next((reading for reading in reversed(inner) if library and reading.layer == library), None)
    asker = next((name for name in layers if name not in _THIN), None)
    return _Entry(library, _public_name(outermost.frame.function) if outermost else None, _owner(inner), asker)


def _python_entry(python: Sequence[_Reading]) -> _Entry | None:
    """A framework that is written in Python reaches the driver through bindings, and has no native frames."""
    caller = next((reading for reading in python if "-packages/cuda/" not in reading.frame.file), None)
    name = caller and _library_of_file(caller.frame.file)
    return _Entry(name, None, name, name) if name else None


def _is_in_an_application(reading: _Reading) -> bool:
    package = re.search(r"-packages/(\w+)", reading.frame.file)
    return package is not None and package[1] not in _FRAMEWORK_PACKAGES


def _python_path(own: Sequence[_Reading], python: Sequence[_Reading]) -> list[_Reading]:
    """An application that was installed with pip has no frame of the user's, but for the script that starts it."""
    with_lines = [reading for reading in own if reading.frame.file]
    if not all(_ENTRY_SCRIPT.search(each.frame.file) and each.function == "<module>" for each in with_lines):
        return with_lines
    installed = list(filter(_is_in_an_application, python))
    outside_python = [reading for reading in python if "-packages/" in reading.frame.file]
    return installed or with_lines or list(own) or outside_python[-1:] or [python[-1]]


def _first_user_frame(native: Sequence[_Reading]) -> int:
    """A runtime that is linked statically has helpers whose names do not show it."""
    start = max((index for index, reading in enumerate(native) if reading.is_innermost), default=0)
    for index, reading in enumerate(native[start:], start):
        is_kernel_stub = index > 0 and native[index - 1].is_stub
        if reading.layer is None and not is_kernel_stub:
            return index
    return len(native)


class _Origins:
    def __init__(self, capture: Capture) -> None:
        self._readings = [_read(frame) for frame in capture.frames]
        self._unnamed, self._devices = set(capture.unnamed), [device.ordinal for device in capture.devices]
        self._sees_openmp = any(pool.name == OPENMP and pool.warning == "none" for pool in capture.pools)
        self._entries: dict[tuple[int, ...], _Entry] = {}

    def _needs_names(self, site: Site, entry: _Entry, frames: Sequence[Frame]) -> bool:
        """Only function names tell a runtime's own code and blocks from the program's."""
        depends = site.kind == "library" or library_named(entry.library).role is Role.COMPILER_RUNTIME
        return depends and any(frame.module in self._unnamed for frame in frames)

    def _owner(self, site: Site, entry: _Entry) -> str | None:
        """OpenMP's runtime frees its own blocks at exit. So where its mappings are unseen, the rest are leaks."""
        if site.pool or site.kind in PARTS or (entry.owner == OPENMP and not self._sees_openmp):
            return None
        keeper = site.label and next((n for n, row in LIBRARIES.items() if re.match(row.own_label, site.label)), None)
        return keeper or entry.owner

    def _device(self, site: Site) -> int | None:
        if site.on_host or site.kind == "host-heap":
            return None
        return self._devices[0] if len(self._devices) == 1 else site.device

    def of(self, site: Site) -> Origin:
        native = list(map(self._readings.__getitem__, site.stack))
        python = list(map(self._readings.__getitem__, site.python_stack))
        if python:  # pytest's own launcher is no frame of the user's
            python = python[: next((at for at, r in enumerate(python) if r.frame.file.endswith(_TEST_RUNNER)), None)]
        if python:  # what lies beyond the interpreter is not part of this call
            native = native[: next((at for at, reading in enumerate(native) if reading.is_interpreter), None)]
        first = _first_user_frame(native)
        key = tuple(site.stack[:first])
        entry = self._entries.get(key) or self._entries.setdefault(key, _entry(native[:first]))
        if python and entry.asker is None:
            entry = _python_entry(python) or entry

        own = [reading for reading in (*native[first:], *python) if reading.layer is None]
        if python:
            own = _python_path(own, python)
        user = own[0] if own else None
        owner = self._owner(site, entry)
        frames = tuple([reading.frame for reading in (*native, *python)])
        return Origin(
            api=_driver_call(site.api),
            path=tuple([reading.step for reading in own]),
            site=user.place if user else None,
            function=user.function or None if user else None,
            text=user.frame.text if user else "",
            library=site.pool or owner or entry.library,
            call=None if python or site.kind == "tensor" or site.pool == "NVTX" else entry.call,
            owner=owner,
            asker=entry.asker,
            pool=site.pool or None,
            device=self._device(site),
            among_gpus=len(self._devices) > 1,
            frames=frames,
            unsure=site.stackless or (bool(self._unnamed) and self._needs_names(site, entry, frames)),
        )


def read_origins(capture: Capture) -> list[Origin]:
    """One for each site."""
    return list(map(_Origins(capture).of, capture.sites))


def source_lines(origin: Origin) -> set[str]:
    """Each "file:line" in the user's own code."""
    return {place_of(frame) for frame in origin.frames if frame.file and _layer(frame) is None}
