"""A case: a reproducer, and a declaration of what the program does."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(gt=0)]
CaseId = Annotated[str, Meta(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*\Z", max_length=120)]
Need = Literal[
    "openacc", "openmp", "mpi", "cublas", "nvtx", "kokkos", "plugin", "green-contexts",
    "torch", "transformers", "cupy", "jax", "numba", "rmm",
]  # fmt: skip

CANARY = "canary/plain-leak"


class DeclaredLeak(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    bytes: Positive | None = None
    """Of each block. By default the case's `block_bytes`."""
    count: Positive = 1
    padding: Annotated[int, Meta(ge=0)] = 0
    ranks: Literal["all", "last", "staircase"] = "all"
    hidden: bool = False
    """The ledger cannot see it, so the declaration is the only witness."""
    library: str | None = None
    """The blocks are this library's, which decides their number and sizes."""

    def count_on(self, rank: int, world_size: int) -> int:
        if self.ranks == "last":
            return self.count if rank == world_size - 1 else 0
        return self.count * (rank + 1 if self.ranks == "staircase" else 1)


class Case(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    id: CaseId
    claim: str
    source: str
    args: tuple[str, ...] = ()
    sibling_of: str | None = None
    leaks: tuple[DeclaredLeak, ...] | None = None
    """None declares nothing; an empty list declares that nothing leaks."""
    block_bytes: Positive | None = None
    needs: tuple[Need, ...] = ()
    crashes: bool = False
    exclusive: bool = False
    """Only the device-wide meter sees it, so its probe pass runs alone."""
    runs_alone: bool = False
    """It fills the GPU, or waits on it so often that sharing it is slow. Every pass runs alone."""
    memory_mib: Positive = 1280
    min_ranks: Positive = 1

    def __post_init__(self) -> None:
        if not self.block_bytes and any(not (leak.bytes or leak.library) for leak in self.leaks or ()):
            raise ValueError("a leak needs `bytes`, unless the case has `block_bytes`")
        if any("\0" in word for word in (self.source, *self.args)):
            raise ValueError("`source` and `args` cannot hold a zero byte")

    @property
    def arguments(self) -> list[str]:
        return [*self.args, *([f"bytes={self.block_bytes}"] if self.block_bytes else [])]


class CaseFile(Struct, forbid_unknown_fields=True):
    FORMAT: ClassVar[int] = 1

    case: list[Case]
    format: int = FORMAT
