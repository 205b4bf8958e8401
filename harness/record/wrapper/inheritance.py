"""What this process got from its parent, which Python and leakcov then changed. The program must get the original."""

import ctypes
import os
import signal
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 1, 15, 36
_SHELLS = {"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"}
_IGNORED_BY_PYTHON = {signal.SIGPIPE, signal.SIGXFSZ}
_CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_prctl = ctypes.CDLL(None).prctl


def _ignored_by_a_parent_shell() -> set[int]:
    """Python ignores two signals before any of our code runs. A shell hands down whatever it ignores itself."""
    with suppress(OSError, KeyError):
        lines = Path(f"/proc/{os.getppid()}/status").read_text(errors="replace").splitlines()
        fields = {name: value for name, _, value in (line.partition(":\t") for line in lines)}
        if Path(f"/proc/{os.getppid()}/exe").readlink().name in _SHELLS:
            return {number for number in _IGNORED_BY_PYTHON if int(fields["SigIgn"], 16) & 1 << (number - 1)}
    return set()


IGNORED = {int(number) for number in _CATCHABLE - _IGNORED_BY_PYTHON if signal.getsignal(number) == signal.SIG_IGN}
IGNORED |= _ignored_by_a_parent_shell()
_BLOCKED = signal.pthread_sigmask(signal.SIG_BLOCK, ())


def settle_in() -> None:
    """Call it first. While SIGCHLD is ignored, the kernel keeps no child's status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _restore_locale()


def _restore_locale() -> None:
    """In the C locale, Python puts an LC_CTYPE of its own into the environment."""
    variables = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    given = [variable.partition("=")[2] for variable in variables if variable.startswith("LC_CTYPE=")]
    if given:
        os.environ["LC_CTYPE"] = given[0]
    else:
        os.environ.pop("LC_CTYPE", None)


def restore_signals() -> None:
    """Call it just before another program takes this process over."""
    for number in _CATCHABLE:
        signal.signal(number, signal.SIG_IGN if number in IGNORED else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, _BLOCKED)


def die_with_parent() -> None:
    """SIGKILL is the one signal that a process cannot pass on, so the kernel is asked to."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def become_the_job() -> None:
    """Call it in a new child, before it starts the user's program or launcher."""
    die_with_parent()
    restore_signals()


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def take_name(name: str) -> None:
    """The name that `ps` shows, and that `pkill` goes by."""
    _prctl(_PR_SET_NAME, name.encode(), 0, 0, 0)
