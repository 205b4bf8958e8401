"""Starts passes, and stops them all on request."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ..model.errors import InputError
from ..store.runs import SEALING_SECONDS, RankFolder
from .launchers import Launcher
from .order import Order
from .tree import descendants, signal_all

MARGIN_SECONDS = 180
"""How long a launcher may take beyond the wrappers' own time-out, for starting and for sealing."""


def script() -> str:
    return str(Path(__file__).with_name("rank.py"))


def become_wrapper(order: Order) -> NoReturn:
    """Under the user's own launcher, leakcov steps out, so that the launcher's signals reach the wrapper as sent."""
    order.launched = True
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, script(), order.encode()])


def _unsealed(folder: Path) -> bool:
    for rank in folder.glob("[0-9]*"):
        with suppress(InputError):
            record = RankFolder(rank).read()
            if record is None or record.ending == "running":
                return True
    return False


class Launches:
    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.RLock()
        self.interrupted = False

    def interrupt(self) -> None:
        """Safe in a signal handler. The wrappers end their programs, and keep what was recorded."""
        with self._lock:
            self.interrupted = True
            for process in self._running:
                process.send_signal(signal.SIGINT)

    def call(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        timeout: float,
        stdin: int | None = subprocess.DEVNULL,
        output: int | None = None,
    ) -> int | None:
        """Return the command's status, or None if it had to be ended."""
        with self._lock:
            if self.interrupted:
                return None
            process = subprocess.Popen(
                command, env={**os.environ, **environment}, stdin=stdin, stdout=output, stderr=output, close_fds=False
            )
            self._running.add(process)
            if self.interrupted:
                process.send_signal(signal.SIGINT)
        timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), self._end, [process])
        timer.daemon = True
        timer.start()
        try:
            return process.wait()
        finally:
            timer.cancel()
            with self._lock:
                self._running.discard(process)

    @staticmethod
    def _end(process: subprocess.Popen[bytes]) -> None:
        signal_all([*descendants(process.pid), process.pid], signal.SIGKILL)

    def run(self, order: Order, launcher: Launcher | None, stdin: int | None = subprocess.DEVNULL) -> None:
        """One pass: launcher, rank wrapper, program."""
        order.launched = launcher is not None
        command = [*(launcher.prefix if launcher else []), sys.executable, script(), order.encode()]
        environment, timeout = launcher.environment if launcher else {}, order.timeout + MARGIN_SECONDS
        folder = Path(order.folder)
        if launcher and order.capture:
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / "launcher.txt").open("wb") as output:
                self.call(command, environment, timeout, stdin, output.fileno())
        else:
            self.call(command, environment, timeout, stdin)
        deadline = time.monotonic() + SEALING_SECONDS
        while launcher and _unsealed(folder) and time.monotonic() < deadline:
            time.sleep(0.02)
