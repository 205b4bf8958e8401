"""A case: a reproducer, and a declaration of what the program does."""

import re
from enum import StrEnum
from pathlib import PurePath
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

Positive = Annotated[int, Meta(gt=0)]
CaseId = Annotated[str, Meta(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*\Z", max_length=120)]
Need = Literal[
    "openacc", "openmp", "mpi", "nvtx", "kokkos", "amrex", "umpire", "plugin", "green-contexts",
    "cublas", "cufft", "curand", "cusolver", "cusparse", "nccl", "nvrtc",
    "torch", "transformers", "cupy", "jax", "numba", "rmm",
]  # fmt: skip

CANARY = "canary/plain-leak"
QUEUES_VARIABLE = "CUDA_DEVICE_MAX_CONNECTIONS"
CANNOT_RUN_HERE = 77
"""The status of a case that this GPU cannot run, as in Automake's tests. Its last line of output says why."""


CUDA_LIBRARIES = {
    "cublas": "cublas_v2.h",
    "cufft": "cufft.h",
    "curand": "curand.h",
    "cusolver": "cusolverDn.h",
    "cusparse": "cusparse.h",
    "nccl": "nccl.h",
    "nvrtc": "nvrtc.h",
}
"""Each with its header."""

_NEVER_ON_THE_HOST = {"openacc": {"ACC_DEVICE_TYPE": "nvidia"}, "openmp": {"OMP_TARGET_OFFLOAD": "MANDATORY"}}
"""Without these settings, an offload runtime that finds no GPU quietly uses the host."""


class Language(StrEnum):
    C = "C"
    CXX = "C++"
    CUDA = "CUDA"
    FORTRAN = "Fortran"
    CUDA_FORTRAN = "CUDA Fortran"
    PYTHON = "Python"


_SUFFIXES = {
    Language.C: ".c",
    Language.CXX: ".cpp .cc .cxx .c++ .C",
    Language.CUDA: ".cu",
    Language.FORTRAN: ".f90 .F90 .f .F .for .f95 .F95 .f03 .F03 .f08 .F08",
    Language.CUDA_FORTRAN: ".cuf .CUF",
    Language.PYTHON: ".py",
}
LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
LIBRARY_FILE = re.compile(r".*\.(a|o|so[\d.]*)")


def language_of(source: PurePath) -> Language | None:
    return LANGUAGES.get(source.suffix)


class Build(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    sources: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    compiler: str | None = None


class DeclaredLeak(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    bytes: Positive | None = None
    """Of each block. By default the case's `block_bytes`."""
    count: Positive = 1
    padding: Annotated[int, Meta(ge=0)] = 0
    ranks: Literal["all", "last", "staircase"] = "all"
    hidden: bool = False
    """The live table cannot see it, so the declaration is the only witness."""
    library: str | None = None
    """The blocks are this library's, which decides their number and sizes."""

    def count_on(self, rank: int, world_size: int) -> int:
        if self.ranks == "last":
            return self.count if rank == world_size - 1 else 0
        return self.count * (rank + 1 if self.ranks == "staircase" else 1)


class Case(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    id: CaseId
    claim: str
    source: str = ""
    args: tuple[str, ...] = ()
    sibling_of: str | None = None
    leaks: tuple[DeclaredLeak, ...] | None = None
    """None declares nothing; an empty list declares that nothing leaks."""
    block_bytes: Positive | None = None
    needs: tuple[Need, ...] = ()
    crashes: bool = False
    exclusive: bool = False
    """Only the device-wide meter sees it, so its probe pass runs alone."""
    many_handles: bool = False
    """The probe reads the meter around each, which is slow on a busy GPU. So its probe pass runs alone."""
    runs_alone: bool = False
    """It fills the GPU, or waits on it so often that sharing it is slow. Every pass runs alone."""
    one_queue: bool | None = None
    """Its contexts get one work queue, not eight, which halves the time that the driver takes to make them.
    By default, that goes for the built-in cases alone."""
    memory_mib: Positive = 1280
    min_ranks: Positive = 1
    timeout_seconds: Positive | None = None
    """A tool is known to hang on it, so no pass waits for longer than this."""
    build: Build | None = None
    program: str = ""
    """Already built."""
    later: bool = False
    """It fails no baseline that has not seen it run."""
    intermittent: bool = False
    """It fails under the tool only in some runs, so a baseline that saw a good run cannot rule that out."""

    def __post_init__(self) -> None:
        if not self.block_bytes and any(not (leak.bytes or leak.library) for leak in self.leaks or ()):
            raise ValueError("a leak needs `bytes`, unless the case has `block_bytes`")
        build = self.build or Build()
        if self.program and (self.source or self.build):
            raise ValueError("`program` is already built, so it cannot go with `source` or `build`")
        if not (self.program or self.source or build.sources):
            raise ValueError("a case needs `source`, `build.sources` or `program`")
        words = self.source, self.program, *self.args, *build.sources, *build.flags, *build.libraries
        if any("\0" in word for word in (*words, build.compiler or "")):
            raise ValueError("a file's name, an argument or a flag cannot hold a zero byte")

    @property
    def essence(self) -> "Case":
        """Without what only speeds it up, or speaks to a baseline. Runs with the same one are of the same case."""
        return replace(self, many_handles=False, one_queue=None, later=False, intermittent=False)

    @property
    def environment(self) -> dict[str, str]:
        offload = {name: value for need in self.needs for name, value in _NEVER_ON_THE_HOST.get(need, {}).items()}
        return offload | ({QUEUES_VARIABLE: "1"} if self.one_queue else {})

    @property
    def arguments(self) -> list[str]:
        return [*self.args, *([f"bytes={self.block_bytes}"] if self.block_bytes else [])]


class CaseFile(Struct, forbid_unknown_fields=True):
    FORMAT: ClassVar[int] = 1

    case: list[Case]
    format: int = FORMAT
