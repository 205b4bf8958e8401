"""Starts passes, and hands them the signals that leakcov gets."""

import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from ...model.places import PACKAGE
from ...store.runs import RankFolder, await_writers
from ..capture.seal import seal_late
from ..wrapper.inheritance import become_the_job, restore_signals
from ..wrapper.order import Order
from ..wrapper.output import captured
from ..wrapper.signals import AWAITED, RELAYED
from ..wrapper.tree import descendants, signal_all
from .launchers import Launcher

MARGIN_SECONDS = 180
"""How long a launcher may take beyond the wrappers' own time-out and grace, for starting and for sealing."""


def script() -> str:
    return str(PACKAGE / "record/wrapper/rank.py")


def become_wrapper(order: Order) -> NoReturn:
    """Under the user's own launcher, leakcov steps out, so that the launcher's signals reach the wrapper as sent."""
    order.launched = True
    sys.stdout.flush()
    restore_signals()
    os.execv(sys.executable, [sys.executable, script(), *order.encode()])


def _longest(order: Order) -> float:
    return order.timeout + order.grace + MARGIN_SECONDS


def _end(pid: int) -> None:
    signal_all([*descendants(pid), pid], signal.SIGKILL)


def _seal_what_is_left(order: Order) -> None:
    ranks = [RankFolder(record.parent) for record in Path(order.folder).glob("*/pass.json")]
    for rank, record in await_writers(ranks, may_be_running=False).abandoned:
        seal_late(rank, record, rank)


class Launches:
    def __init__(self) -> None:
        self._running: dict[int, bool] = {}
        """For each process, whether it is a wrapper of ours."""
        self._lock = threading.RLock()
        self.interrupted = False

    def interrupt(self) -> None:
        """No further pass is started."""
        self.interrupted = True

    def pass_on(self, number: int) -> None:
        """Safe in a signal handler. A launcher hands it to its ranks."""
        with self._lock:
            for pid, is_wrapper in list(self._running.items()):
                signal_all([pid], RELAYED[number] if is_wrapper else number)

    def call(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        timeout: float,
        stdin: int | None = subprocess.DEVNULL,
        output: int | None = None,
        is_wrapper: bool = False,
    ) -> int | None:
        """Return the command's status, or None if it had to be ended."""
        with self._lock:
            if self.interrupted:
                return None
            process = subprocess.Popen(
                command,
                env={**os.environ, **environment},
                stdin=stdin,
                stdout=output,
                stderr=output,
                close_fds=False,
                preexec_fn=restore_signals if is_wrapper else become_the_job,
            )
            self._running[process.pid] = is_wrapper
        with self._watching(process.pid, timeout):
            return process.wait()

    @contextmanager
    def _watching(self, pid: int, timeout: float) -> Iterator[None]:
        timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), _end, [pid])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            with self._lock:
                del self._running[pid]

    def run_forked(self, order: Order) -> None:
        """One pass with no launcher, on the caller's streams, which spares starting a second Python.

        The caller must have no other thread, and must not have started the driver.
        """
        from ..wrapper.main import carry_out

        if self.interrupted:
            return
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
        if not (pid := os.fork()):
            try:
                carry_out(order)
            finally:
                traceback.print_exc()
                os._exit(1)
        self._running[pid] = True
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        with self._watching(pid, _longest(order)):
            os.waitpid(pid, 0)
        _seal_what_is_left(order)

    def run(self, order: Order, launcher: Launcher | None, stdin: int | None = subprocess.DEVNULL) -> None:
        """One pass: launcher, rank wrapper, program."""
        order.launched = launcher is not None
        prefix = [] if launcher is None else launcher.with_output_here if order.capture else launcher.prefix
        command = [*prefix, sys.executable, script(), *order.encode()]
        environment, timeout = launcher.environment if launcher else {}, _longest(order)
        folder = Path(order.folder)
        if launcher and order.capture:
            folder.mkdir(parents=True, exist_ok=True)
            with captured(folder / "launcher.txt", order.secrets) as output:
                self.call(command, environment, timeout, stdin, output)
        else:
            self.call(command, environment, timeout, stdin, is_wrapper=launcher is None)
        _seal_what_is_left(order)
