"""Where a run happened, and the tools that it put on trial."""

import os
import re

from msgspec import Struct

SANITIZER, MEMCHECK = "compute-sanitizer", "cuda-memcheck"
TOOL_NAMES = (SANITIZER, MEMCHECK)

_HARMLESS_OPTIONS = frozenset({
    "--backtrace-short", "--check-bulk-copy", "--check-cache-control", "--check-optix-leaks", "--check-tensor-ops",
    "--check-warpgroup-mma", "--coredump-behavior", "--coredump-name", "--demangle", "--destroy-on-device-error",
    "--detect-missing-module-unload", "--flush-to-disk", "--force-blocking-launches", "--force-synchronization-limit",
    "--generate-coredump", "--ignore-getprocaddress-notfound", "--language", "--max-connections",
    "--num-callers-device", "--num-callers-host", "--num-cuda-barriers", "--padding", "--port", "--prefix",
    "--print-session-details", "--report-api-errors", "--show-backtrace", "--strip-paths",
    "--track-stream-ordered-races",
})  # fmt: skip
"""By each release's --help, none of these keeps a leak out of the log. A filter of kernels does, on the device heap."""


def glibc_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", os.confstr("CS_GNU_LIBC_VERSION") or "")[:2]))


class Gpu(Struct, frozen=True):
    name: str
    uuid: str
    architecture: str
    memory_bytes: int


class Environment(Struct, kw_only=True):
    leakcov: str = ""
    date: str = ""
    system: str = ""
    python: str = ""
    host: str = ""
    user: str = ""
    gpus: list[Gpu] = []
    driver: str | None = None
    cuda: str | None = None
    """The newest CUDA that the driver supports."""
    no_gpu: str | None = None
    """Why there is none."""
    places: dict[str, str] = {}
    """Private folders, and the labels that replace them in anything shared."""

    @property
    def architecture(self) -> str:
        return self.gpus[0].architecture if self.gpus else "unknown"

    @property
    def driver_branch(self) -> str:
        return self.driver.partition(".")[0] if self.driver else "unknown"

    @property
    def summary(self) -> str:
        cards = ", ".join(sorted({gpu.name for gpu in self.gpus})) or "no GPU"
        return f"{cards}, driver {self.driver}" if self.driver else cards


class ToolBuild(Struct, frozen=True):
    name: str
    version: str | None
    variant: str | None = None
    path: str = ""
    options: tuple[str, ...] = ()
    user_options: tuple[str, ...] = ()
    """Those of its options that the user added."""
    problem: str | None = None
    """Why it cannot be run."""

    @property
    def label(self) -> str:
        return tool_label(self.name, self.version, self.variant)

    @property
    def may_hide_leaks(self) -> bool:
        """An option that is not known to be harmless may."""
        names = (word.partition("=")[0] for word in self.user_options if word.startswith("-"))
        return not _HARMLESS_OPTIONS.issuperset(names)

    @property
    def key(self) -> str:
        """The name of its passes in a run folder."""
        return re.sub(r"[^\w.+-]+", "-", self.label).lstrip(".")


def tool_label(name: str | None, version: str | None, variant: str | None) -> str:
    return " ".join(filter(None, (name or "no tool", version, variant and f"+{variant}")))


class Seat(Struct, frozen=True):
    """One rank's answer to the preflight."""

    rank: int
    world_size: int
    host: str
    gpu: str | None
