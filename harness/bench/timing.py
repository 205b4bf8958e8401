"""Times a whole command, and reads its peak memory."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from ..model import places


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int
    status: int


def leakcov(*words: object) -> list[str]:
    return [sys.executable, str(places.PACKAGE / "__main__.py"), *map(str, words)]


def timed(command: Sequence[str]) -> Usage:
    began = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return Usage(time.perf_counter() - began, usage.ru_maxrss * 1024, process.returncode)
