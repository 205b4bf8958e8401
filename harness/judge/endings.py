"""What a process's own ending says of the memory that it still held."""

import signal
from enum import Enum, auto

from ..model.reasons import Reason, Why
from ..model.records import Capture, PassRecord

_ASKED_TO_STOP = signal.SIGHUP, signal.SIGINT, signal.SIGTERM
_AS_A_STATUS = 128
"""A program that tidies up after a signal exits with this plus the signal's number."""


class Fate(Enum):
    FINISHED = auto()
    """What it never freed has leaked."""
    STOPPED = auto()
    """It was asked to stop, so what it held was live."""
    FAILED = auto()
    """It had no chance to free what it held."""


def _was_asked_to_stop(capture: Capture) -> bool:
    status = capture.exit_status or 0
    return -status in _ASKED_TO_STOP or status - _AS_A_STATUS in _ASKED_TO_STOP


def fate_of(capture: Capture, record: PassRecord, built_to_crash: bool) -> Fate:
    """A rank that a launcher or a batch system ends is part of a job that failed. So is a case that ends itself."""
    if capture.stopped:
        return Fate.STOPPED
    if _was_asked_to_stop(capture) and record.ending != "killed" and not built_to_crash:
        return Fate.STOPPED
    return Fate.FAILED if capture.exit_status or capture.vanished else Fate.FINISHED


def failure_of(capture: Capture) -> Reason:
    """Of a process that failed, as the rest of a sentence."""
    status = capture.exit_status
    if status is None:
        return Why.VANISHED()
    return Why.SIGNALLED(signal=-status) if status < 0 else Why.EXITED(status=status)
