"""MPI launchers: composing their command lines, and reading what they tell a rank."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..model.errors import InputError, MissingError
from .commands import split_command

OPEN_MPI, MPICH = "Open MPI", "MPICH"

# Slurm comes last: its variables are also set around any other launcher inside an allocation.
_RANK_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", ("OMPI_COMM_WORLD_SIZE",)),
    ("PMI_RANK", ("PMI_SIZE",)),
    ("PALS_RANKID", ("PALS_WORLD_SIZE", "PMI_SIZE")),
    ("JSM_NAMESPACE_RANK", ("JSM_NAMESPACE_SIZE",)),
    ("FLUX_TASK_RANK", ("FLUX_JOB_SIZE",)),
    ("SLURM_PROCID", ("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS")),
)
_LIBRARIES = {OPEN_MPI: re.compile(rb"libmpi\.so\.[24]0\b"), MPICH: re.compile(rb"libmpi(ch)?\.so\.12\b")}


def rank_from(environment: Mapping[str, str]) -> tuple[int, int | None] | None:
    """This process's rank and, if the launcher says, the world size."""
    for rank, sizes in _RANK_VARIABLES:
        if environment.get(rank, "").isdecimal():
            size = next((environment[name] for name in sizes if environment.get(name, "").isdecimal()), None)
            return int(environment[rank]), int(size) if size else None
    return None


def wrong_mpi(environment: Mapping[str, str], evidence: bytes) -> str | None:
    """Under another MPI's launcher, a program runs as separate one-rank jobs and seems to succeed.

    The evidence is the head of an executable, or a process's memory map.
    """
    hydra = "PMI_RANK" in environment and any(name.startswith(("HYDRA_", "MPI_LOCAL")) for name in environment)
    launcher = OPEN_MPI if "OMPI_COMM_WORLD_RANK" in environment else MPICH if hydra else None
    linked = [name for name, pattern in _LIBRARIES.items() if pattern.search(evidence)]
    if launcher and linked and launcher not in linked:
        return f"the program is built for another MPI: it uses {linked[0]}, but {launcher}'s launcher started it"
    return None


@dataclass(frozen=True)
class Launcher:
    prefix: list[str]
    world_size: int | None
    environment: dict[str, str] = field(default_factory=dict)


def _consent() -> dict[str, str]:
    root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return root if os.geteuid() == 0 else {}


def find_mpirun() -> str | None:
    return shutil.which("mpirun") or shutil.which("mpiexec")


def mpirun(program: str | None, ranks: int) -> Launcher:
    if program is None:
        raise MissingError("needs mpirun on PATH, or --launcher: apt install openmpi-bin")
    said = subprocess.run([program, "--version"], capture_output=True, text=True, errors="replace", check=False)
    # Jobs run side by side, so they must not all be bound to the first cores.
    is_open_mpi = re.search(r"Open ?(MPI|RTE)|open-mpi", said.stdout + said.stderr)
    options = ["--oversubscribe", "--bind-to", "none"] if is_open_mpi else []
    # Called by its full path, Open MPI puts its own folders first on each rank's PATH and LD_LIBRARY_PATH.
    name = Path(program).name
    return Launcher([name if shutil.which(name) == program else program, *options, "-n", str(ranks)], ranks, _consent())


def custom(text: str, ranks: int | None) -> Launcher:
    """The user's own launcher line. `{ranks}` in it stands for the world size."""
    words = split_command(text, "--launcher")
    if "{ranks}" in text and ranks is None:
        raise InputError("--launcher has {ranks} in it, so it needs --ranks")
    words = [word.replace("{ranks}", str(ranks)) for word in words]
    stated = re.search(r" (?:-np? ?|--np[ =]|--ntasks[ =])(\d+)(?: |$)", " ".join(words))
    return Launcher(words, ranks or (int(stated[1]) if stated else None), _consent())


def beside(wrapper: str) -> str | None:
    """The launcher that belongs to a compiler wrapper, such as mpirun.mpich for mpicc.mpich."""
    path = Path(wrapper)
    return shutil.which(path.name.replace("mpicc", "mpirun"), path=str(path.parent)) if "mpicc" in path.name else None
