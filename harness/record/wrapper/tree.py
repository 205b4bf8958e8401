"""Starts a program, and keeps track of all that it starts."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from .inheritance import adopt_orphans, become_the_job
from .signals import AWAITED


def descendants(pid: int) -> list[int]:
    import psutil

    try:
        return [child.pid for child in psutil.Process(pid).children(recursive=True)]
    except psutil.Error:
        return []


def signal_all(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


class Tree:
    """Orphans are adopted by this process, so not even a daemon can leave the tree.

    A status is as subprocess gives it: negative for a signal.
    """

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        output: int | None,
        on_reaped: Callable[[int, int], None],
    ) -> None:
        adopt_orphans()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *AWAITED})
        # Open descriptors are inherited: MPICH reaches its launcher through one.
        self._process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, close_fds=False, preexec_fn=become_the_job
        )
        self._on_reaped = on_reaped
        self.pid = self._process.pid
        self.status: int | None = None
        self.empty = False

    def wait(self, seconds: float) -> int | None:
        """Sleep until something happens. Return the signal, if one came from outside."""
        received = signal.sigtimedwait({signal.SIGCHLD, *AWAITED}, seconds)
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended[0], os.waitstatus_to_exitcode(ended[1])
                self._on_reaped(pid, status)
                if pid == self.pid:
                    self.status = status
        except ChildProcessError:
            self.empty = True
        return received.si_signo if received and received.si_signo in AWAITED else None

    def members(self) -> list[int]:
        return [] if self.empty else descendants(os.getpid())
