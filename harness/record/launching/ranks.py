"""What launchers and batch systems tell a process about its place in a job."""

import re
from collections.abc import Mapping
from typing import NamedTuple

OPEN_MPI, MPICH, SLURM = "Open MPI", "MPICH", "Slurm"

_LIBRARIES = {OPEN_MPI: re.compile(rb"libmpi\.so\.[24]0\b"), MPICH: re.compile(rb"libmpi(ch)?\.so\.12\b")}
_BATCH_JOBS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")


class _Variables(NamedTuple):
    launcher: str
    rank: str
    sizes: tuple[str, ...]
    launch: str = ""
    """The same in all ranks of one launch, and different in the next."""
    only_with: tuple[str, ...] = ()


# An inner launcher comes before one that may have started it: torchrun first, and Slurm last.
_LAUNCHERS = (
    _Variables("torchrun", "RANK", ("WORLD_SIZE",), "TORCHELASTIC_RUN_ID", only_with=("LOCAL_RANK", "WORLD_SIZE")),
    _Variables(OPEN_MPI, "OMPI_COMM_WORLD_RANK", ("OMPI_COMM_WORLD_SIZE",), "PMIX_NAMESPACE"),
    _Variables("PMI", "PMI_RANK", ("PMI_SIZE",)),
    _Variables("PALS", "PALS_RANKID", ("PMI_SIZE",), "PALS_APID"),
    _Variables("JSM", "JSM_NAMESPACE_RANK", ("JSM_NAMESPACE_SIZE",), "PMIX_NAMESPACE"),
    _Variables("Flux", "FLUX_TASK_RANK", ("FLUX_JOB_SIZE",), "FLUX_JOB_ID"),
    _Variables("PMIx", "PMIX_RANK", (), "PMIX_NAMESPACE"),
    _Variables(SLURM, "SLURM_PROCID", ("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"), "SLURM_STEP_ID"),
)


class Place(NamedTuple):
    rank: int = 0
    world_size: int | None = None
    launcher: str = ""
    launch: str = ""


def place_from(environment: Mapping[str, str]) -> Place | None:
    """Slurm's own PMIx server gives no size, but Slurm does."""
    is_slurms_pmix = environment.get("PMIX_NAMESPACE", "").startswith("slurm.")
    for launcher, rank, sizes, launch, only_with in _LAUNCHERS:
        if not environment.get(rank, "").isdecimal() or not all(map(environment.get, only_with)):
            continue
        if launcher == "PMIx" and is_slurms_pmix:
            continue
        size = next((int(environment[name]) for name in sizes if environment.get(name, "").isdecimal()), None)
        return Place(int(environment[rank]), size, launcher, environment.get(launch, ""))
    return None


def is_one_of_several(environment: Mapping[str, str]) -> bool:
    """A batch script has a rank and a number of tasks too, and so has an interactive shell. Each runs once."""
    place = place_from(environment)
    if place and place.launcher == SLURM:
        is_a_step = "SLURM_STEP_NUM_TASKS" in environment and "SLURM_PTY_PORT" not in environment
        return is_a_step and place.world_size != 1
    return place is not None and place.world_size not in (1, None)


def batch_job(environment: Mapping[str, str]) -> str:
    return next(filter(None, map(environment.get, _BATCH_JOBS)), "")


def linked_mpis(evidence: bytes) -> list[str]:
    """The evidence is the head of an executable, or a process's memory map."""
    return [name for name, pattern in _LIBRARIES.items() if pattern.search(evidence)]


def wrong_mpi(environment: Mapping[str, str], evidence: bytes) -> str | None:
    """Under another MPI's launcher, a program runs as separate one-rank jobs and seems to succeed."""
    hydra = "PMI_RANK" in environment and any(name.startswith(("HYDRA_", "MPI_LOCAL")) for name in environment)
    launcher = OPEN_MPI if "OMPI_COMM_WORLD_RANK" in environment else MPICH if hydra else None
    linked = linked_mpis(evidence)
    if launcher and linked and launcher not in linked:
        return f"the program is built for another MPI: it uses {linked[0]}, but {launcher}'s launcher started it"
    return None
