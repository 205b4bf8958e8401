"""Lets each signal reach the program once.

A terminal, a launcher or a batch system signals the whole job, so the program has had the signal already. One that was
sent to leakcov alone has to be passed on. A bystander in the job's process group tells the two apart.
"""

import mmap
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .inheritance import IGNORED, die_with_parent, take_name

_NAMES = "HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "TERM", "URG", "XCPU", "WINCH", "PWR"
RELAYED = {int(signal.Signals[f"SIG{name}"]): signal.SIGRTMIN + place for place, name in enumerate(_NAMES, start=1)}
"""For each signal that is passed on, the number by which a wrapper is told to send it to its program."""
AWAITED = {*RELAYED, *RELAYED.values()}
STOP_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM} - IGNORED

_TOGETHER_SECONDS = 0.5
"""Two processes that get a signal within this time of each other got the same one."""


def meant_by(received: int | None) -> int | None:
    """The signal that a wrapper has been told to send, if that is what it received."""
    return next((number for number, relayed in RELAYED.items() if relayed == received), None)


class _Bystander:
    """A process that only notes when each signal last reached it."""

    def __init__(self) -> None:
        self._heard = memoryview(mmap.mmap(-1, 8 * signal.NSIG)).cast("d")
        parent, mask = os.getpid(), signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
        self._pid = os.fork()
        if not self._pid:
            try:
                self._listen(parent)
            finally:
                os._exit(0)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _listen(self, parent: int) -> None:
        die_with_parent()
        take_name("bystander")  # so that `pkill leakcov` counts as a signal to leakcov alone
        while os.getppid() == parent:
            number = signal.sigwait(RELAYED)
            self._heard[number] = time.monotonic()

    def got_it_too(self, number: int) -> bool:
        now = time.monotonic()
        while self._heard[number] < now - _TOGETHER_SECONDS:
            if time.monotonic() > now + _TOGETHER_SECONDS:
                return False
            time.sleep(0.01)
        return True

    def close(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)


@contextmanager
def passing_on(send: Callable[[int], None], on_stop: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Inside this no signal ends leakcov. `send` gets each one that the rest of the job has not had.

    Afterwards the signals that ask a job to stop end leakcov again. The others were not meant for it, and do nothing.
    """
    bystander = _Bystander()

    def handle(number: int, _: object) -> None:
        if number in STOP_SIGNALS:
            on_stop()
        if not bystander.got_it_too(number):
            send(number)

    previous = {number: signal.signal(number, handle) for number in RELAYED}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler if number in STOP_SIGNALS else lambda *_: None)
        bystander.close()
