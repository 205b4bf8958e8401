"""Asks each rank, before the run, who and where it is."""

import os
import socket
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from ...model.errors import LeakcovError
from ...model.machine import Seat
from ...model.secrets import masked_text, outline, private_values, secrets_in
from ..system.machine import NoGpuError, visible_gpus
from .launch import Launches, script
from .launchers import Launcher
from .ranks import Place, place_from

_MARK = b"leakcov-preflight "
_WITHOUT_MPI = "--without-mpi"
"""An argument, because a launcher may be told to pass on only some variables."""


def answer(options: Sequence[str]) -> int:
    """Run in each rank. Where mpi4py has no MPI to load, or another one, the launcher's word is taken."""
    rank, size, *_ = place_from(os.environ) or Place()
    if _WITHOUT_MPI not in options:
        with suppress(ImportError, RuntimeError):
            from mpi4py import MPI

            if MPI.COMM_WORLD.size > 1:
                rank, size = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
    try:
        gpu = visible_gpus()[0].uuid
    except NoGpuError:
        gpu = None
    os.write(1, b"\n" + _MARK + msgspec.json.encode(Seat(rank, size or 1, socket.gethostname(), gpu)) + b"\n")
    return 0


def _ask(launches: Launches, launcher: Launcher, timeout: float, *options: str) -> tuple[list[Seat], str]:
    with tempfile.TemporaryFile() as output:
        command = [*launcher.with_output_here, sys.executable, script(), "preflight", *options]
        launches.call(command, launcher.environment, timeout, output=output.fileno())
        output.seek(0)
        lines = output.read().splitlines()
    seats = []
    for line in lines:
        with suppress(msgspec.MsgspecError):
            seats += [msgspec.json.decode(line.partition(_MARK)[2], type=Seat)]
    said = b" ".join(line.strip() for line in lines if _MARK not in line and line.strip(b"- "))
    secrets = {*secrets_in(launcher.prefix), *private_values(os.environ)}
    return sorted(seats, key=lambda seat: seat.rank), masked_text(said.decode(errors="replace"), secrets)[:600]


def _all_answered(seats: Sequence[Seat], launcher: Launcher) -> bool:
    stated_sizes = [launcher.world_size or 1, *(seat.world_size for seat in seats)]
    return len(seats) >= max(stated_sizes)


def run_preflight(launches: Launches, launcher: Launcher, timeout: float) -> list[Seat]:
    seats, said = _ask(launches, launcher, timeout)
    if not _all_answered(seats, launcher) and not launches.interrupted:
        # An mpi4py built for another MPI can abort in MPI_Init, in any rank. That says nothing of the user's program.
        seats, said = _ask(launches, launcher, timeout, _WITHOUT_MPI)
    name = " ".join(outline(launcher.prefix))
    if not seats:
        raise LeakcovError(f"the launcher `{name}` started no rank: {said or 'it printed nothing'}")
    expected = launcher.world_size or len(seats)
    if [seat.rank for seat in seats] != list(range(expected)):
        ranks = ", ".join(str(seat.rank) for seat in seats[:16])
        raise LeakcovError(f"a world size of {expected} was expected, but `{name}` started ranks {ranks}")
    return seats
