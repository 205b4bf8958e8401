"""The rank wrapper: runs the program once, owns its time-out, and seals its records. It never initialises MPI."""

import os
import shutil
import signal
import socket
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from ...model.records import PASS_FORMAT, PassRecord, Running
from ...store.files import write_json
from ...store.runs import HEARTBEAT_SECONDS, RankFolder
from ..capture import scratch
from ..capture.endings import note_ending
from ..capture.seal import seal_into
from ..launching.ranks import Place, batch_job, place_from, wrong_mpi
from .attach import Beacon, probe_environment, reachable
from .flood import Flood
from .inheritance import take_name
from .order import Order
from .output import captured
from .procfs import head_of
from .signals import AWAITED, RELAYED, STOP_SIGNALS, passing_on
from .supervision import Watch, say
from .tree import Tree, signal_all

OTHERS_SECONDS, OTHERS_SECONDS_UNDER_TOOL = 3, 10
"""How long a rank that failed gives the others to end by themselves."""


def _was_asked_to_stop() -> bool:
    return any({number, RELAYED[number]} & signal.sigpending() for number in STOP_SIGNALS)


def _obstacle(command: list[str], environment: dict[str, str], record: PassRecord) -> str | None:
    program = shutil.which(command[0], path=environment.get("PATH"))
    if program is None:
        return f"{command[0]} does not exist, or is not executable"
    if _was_asked_to_stop():
        return "it was asked to stop before it had started"
    if (record.world_size or 1) > 1 and (head := head_of(program)).startswith(b"\x7fELF"):
        return wrong_mpi(os.environ, head)
    return None


def _follow(
    order: Order, folder: RankFolder, record: PassRecord, work: Path, parent: int, beacon: Beacon, tree: Tree
) -> None:
    running, next_beat = Running(str(work), tree.pid, time.monotonic()), 0.0

    def announce() -> None:
        """So that another leakcov can look at the scratch files, or seal them. Either disk may be full."""
        for place in (folder, RankFolder(work)):
            with suppress(OSError):
                write_json(place.record, replace(record, running=running))

    def beat() -> None:
        nonlocal next_beat
        if order.launched and time.monotonic() >= next_beat:
            next_beat = time.monotonic() + HEARTBEAT_SECONDS
            with suppress(OSError):
                os.utime(folder.record)

    try:
        announce()
        flood = Flood(folder.log) if order.tool else None
        Watch(order, record, work, parent, beacon, tree, beat, flood).follow(when_over=announce)
    finally:
        while tree.status is None and record.ending == "running":  # a fault of ours must not end the program
            tree.wait(1)


def _run(order: Order, folder: RankFolder, record: PassRecord, work: Path, parent: int, stack: ExitStack) -> int | None:
    """Return the pid of the program, if it started."""
    command, environment = order.command, os.environ | order.environment
    if obstacle := _obstacle(command, environment, record):
        record.ending, record.problem = "not-started", obstacle
        return None
    if order.tool:
        from ..system.tools import tool_command

        environment.pop("CUDA_INJECTION64_PATH", None)
        environment["LEAKCOV_RUN"] = ""  # `pytest --leakcov` judges its tests in the probe's pass alone
        environment.setdefault("GTEST_DEATH_TEST_USE_FORK", "1")  # compute-sanitizer hangs after a plain `clone`
        command = tool_command(order.tool, folder.log, command)
    beacon = stack.enter_context(closing(Beacon()))
    probe = reachable(Path(order.probe)) if order.probe else None
    if probe:
        environment |= probe_environment(order, probe, work, environment) | {"LEAKCOV_BEACON": beacon.name}
    output = stack.enter_context(captured(folder.output, order.secrets)) if order.capture else None
    try:
        tree = Tree(command, environment, output, on_reaped=partial(note_ending, work))
    except OSError as error:
        record.ending, record.problem = "not-started", f"{command[0]} could not be started: {error.strerror}"
        tree = None
    if tree:
        if order.launched:
            os.setsid()
        _follow(order, folder, record, work, parent, beacon, tree)
    if probe and str(probe) != order.probe and (tree is None or tree.empty):  # what runs on still loads it
        shutil.rmtree(probe, ignore_errors=True)
    return tree.pid if tree else None


def _observe(order: Order, parent: int) -> PassRecord:
    place = (place_from(os.environ) or Place()) if order.launched else Place(world_size=1)
    folder = RankFolder(Path(order.folder, str(place.rank)))
    record = PassRecord(
        format=PASS_FORMAT,
        rank=place.rank,
        world_size=place.world_size,
        host=socket.gethostname(),
        ending="running",
        no_probe=order.no_probe,
        batch_job=batch_job(os.environ),
        launch=place.launch,
    )
    with folder.writing(record.batch_job):
        write_json(folder.record, record)
        work = scratch.make_folder(folder, must_survive=bool(record.batch_job))
        try:
            with ExitStack() as stack:
                pid = _run(order, folder, record, work, parent, stack)
            write_json(folder.record, replace(record, processes=seal_into(folder, work, pid)))
        except OSError:
            say(f"what was recorded is kept in {work}; make room, and run `leakcov report` on {record.host}")
            raise
        shutil.rmtree(work, ignore_errors=True)
    return record


def _status_for_the_launcher(order: Order, record: PassRecord) -> int:
    """A launcher ends the other ranks when one fails. That must not cut short those that are ending anyway, and
    lose their logs. But those that wait for this one would wait for ever, and then the launcher has to be told."""
    if not record.status or record.world_size == 1:
        return 0
    waiting = [RankFolder(Path(order.folder, str(rank))) for rank in range(record.world_size or 0)]
    patience = OTHERS_SECONDS_UNDER_TOOL if order.tool else OTHERS_SECONDS
    deadline = time.monotonic() + (0 if record.ending == "killed" else patience)
    while waiting and time.monotonic() < deadline and not _was_asked_to_stop():
        if waiting[-1].has_ended():
            waiting.pop()
        else:
            time.sleep(0.05)
    if record.world_size and not waiting:
        return 0
    return record.status if record.ending == "exited" else 128 + record.status


def _relay(keeper: int) -> int:
    with passing_on(lambda number: signal_all([keeper], RELAYED[number])):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, RELAYED)
        status = os.waitstatus_to_exitcode(os.waitpid(keeper, 0)[1])
    return 128 - status if status < 0 else status


def carry_out(order: Order) -> NoReturn:
    """When one rank aborts, launchers kill the process groups of the others, some with SIGKILL.

    So under a launcher the work is done by a child. It leaves the group once the program has been started in it, and
    can still seal the records.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
    parent, status = os.getpid() if order.launched else os.getppid(), 0
    if order.launched and (keeper := os.fork()):
        os._exit(_relay(keeper))
    take_name("rank-wrapper")
    try:
        status = _status_for_the_launcher(order, _observe(order, parent))
    except OSError as error:
        status = 2 if isinstance(error, FileExistsError) else 0
        say(f"this rank's record could not be written: {error}")
    os._exit(status)
