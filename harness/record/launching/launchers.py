"""MPI launchers: composing their command lines."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...model.errors import InputError, MissingError
from .commands import split_command
from .launch_lines import stated_ranks, without_output_options


@dataclass(frozen=True)
class Launcher:
    prefix: list[str]
    world_size: int | None
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def is_srun(self) -> bool:
        return Path(self.prefix[0]).name == "srun"

    @property
    def with_output_here(self) -> list[str]:
        """For a launch that must leave alone the files that the user's own options name."""
        if self.is_srun:  # these override its variables too
            return [*self.prefix, "--output=all", "--error=all"]
        return without_output_options(self.prefix)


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
    return as_typed(words, ranks)


def as_typed(words: Sequence[str], ranks: int | None = None) -> Launcher:
    return Launcher(list(words), ranks or stated_ranks(words), _consent())


def beside(wrapper: str) -> str | None:
    """The launcher that belongs to a compiler wrapper, such as mpirun.mpich for mpicc.mpich."""
    path = Path(wrapper)
    return shutil.which(path.name.replace("mpicc", "mpirun"), path=str(path.parent)) if "mpicc" in path.name else None
