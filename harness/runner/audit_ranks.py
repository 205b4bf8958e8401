"""How an audit's ranks are started: the launcher, the allocation and the preflight."""

import dataclasses
import os
import re
import shutil
from contextlib import ExitStack, suppress

from ..model.errors import InputError
from ..model.manifest import Job
from ..record.launching import launchers, ranks
from ..record.launching.allocation import allocated, needs_allocation
from ..record.launching.launch import Launches
from ..record.launching.launchers import Launcher
from ..record.launching.preflight import run_preflight
from ..record.system.machine import NoGpuError, visible_gpus
from ..record.wrapper.procfs import head_of
from .messages import tell, tell_preflight
from .requests import AuditRequest


def refuse_as_one_of_several(request: AuditRequest) -> None:
    """One of them would take the folder, and wait in MPI_Init for the others. Tasks that a script has given a
    folder each, named by their number, are audits of their own."""
    if request.launched_by or request.observation.launcher or request.ranks or not ranks.is_one_of_several(os.environ):
        return
    place = ranks.place_from(os.environ) or ranks.Place()
    has_own_folder = str(place.rank) in re.findall(r"\d+", request.outputs.folder.name)
    is_started_directly = head_of(f"/proc/{os.getppid()}/comm").startswith(b"slurmstepd")
    if is_started_directly or not has_own_folder:
        raise InputError(
            "leakcov is running as one of several ranks; put the launcher after `--`, "
            "or add --pass probe or --pass tool"
        )


def _launcher(request: AuditRequest) -> Launcher | None:
    if request.launched_by:
        return launchers.as_typed(request.launched_by)
    if request.observation.launcher:
        return launchers.custom(request.observation.launcher, request.ranks)
    return launchers.mpirun(launchers.find_mpirun(), request.ranks) if request.ranks else None


def _ending_together(launcher: Launcher, program: str) -> Launcher:
    """Unless told otherwise, srun lets an MPI program's ranks wait for ever for one that has died."""
    if not launcher.is_srun or not ranks.linked_mpis(head_of(shutil.which(program) or program)):
        return launcher
    setting = {"SLURM_KILL_BAD_EXIT": os.environ.get("SLURM_KILL_BAD_EXIT", "1")}
    return dataclasses.replace(launcher, environment=launcher.environment | setting)


def seat_ranks(request: AuditRequest, job: Job, allocation: ExitStack) -> Launcher | None:
    launcher = _launcher(request)
    if launcher is None:
        return None
    if needs_allocation(launcher):
        tell("asking Slurm for one allocation, whose time must cover every pass")
        launcher = allocation.enter_context(allocated(launcher))
    job.preflight = run_preflight(Launches(), launcher, request.observation.timeout)
    job.world_size, job.launcher = len(job.preflight), launcher.prefix
    tell_preflight(job.preflight)
    may_be_ended = request.wants_a_tool or request.observation.typed_timeout
    return _ending_together(launcher, job.command[0]) if may_be_ended else launcher


def canary_launcher(launcher: Launcher | None) -> Launcher | None:
    """A login node has no GPU for the canary, so there it is one task of the allocation."""
    if launcher is None or not launcher.is_srun:
        return None
    with suppress(NoGpuError):
        visible_gpus()
        return None
    job = [word for word in launcher.prefix if word.startswith("--jobid=")]
    return Launcher([launcher.prefix[0], *job, "--nodes=1", "--ntasks=1"], 1, launcher.environment)
