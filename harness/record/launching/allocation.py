"""Holds one Slurm allocation for all the launches of an audit."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...model.errors import LeakcovError
from .launch_lines import options_of
from .launchers import Launcher

_FOR_THE_STEP_ALONE = {"K"}
"""salloc knows these letters too, with another meaning."""
_NOT_IN_THE_HELP = {"B", "extra-node-info", "hint", "mem-bind", "network", "ntasks-per-gpu", "prefer", "x11"}
"""salloc's manual has these, but its --help may not."""
_HOLD = 'echo "$SLURM_JOB_ID"; read -r until_leakcov_ends; true'


def needs_allocation(launcher: Launcher | None) -> bool:
    """Outside one, each srun would queue as a job of its own."""
    if launcher is None or not launcher.is_srun or "SLURM_JOB_ID" in os.environ:
        return False
    return not any(word.startswith("--jobid") for word in launcher.prefix)


def _request(launcher: Launcher) -> list[str]:
    """salloc, with those of srun's options that it knows."""
    salloc, options = shutil.which("salloc"), options_of(launcher.prefix)
    if salloc is None or options is None:
        raise LeakcovError("each pass would queue as a job of its own; run leakcov inside salloc or sbatch")
    usage = subprocess.run([salloc, "--help"], capture_output=True, text=True, errors="replace", check=False).stdout
    known = set(re.findall(r"^ +(?:-(\w), )?--([\w-]+)", usage, re.MULTILINE))
    listed = {name for pair in known for name in pair if name}
    names = (listed | _NOT_IN_THE_HELP) - _FOR_THE_STEP_ALONE
    return [salloc, *(word for option in options if option.name in names for word in option.words)]


@contextmanager
def allocated(launcher: Launcher) -> Iterator[Launcher]:
    """The allocation's command waits on a pipe from leakcov, so it is given up however leakcov ends."""
    command = [*_request(launcher), "/bin/sh", "-c", _HOLD]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as salloc:
        assert salloc.stdout is not None
        try:
            job = salloc.stdout.readline().strip()
        except BaseException:
            salloc.send_signal(signal.SIGINT)  # it withdraws a request that is still queued
            raise
        if not job.isdecimal():
            raise LeakcovError("salloc gave no allocation; run leakcov inside salloc or sbatch")
        yield replace(launcher, environment=launcher.environment | {"SLURM_JOB_ID": job, "SLURM_JOBID": job})
