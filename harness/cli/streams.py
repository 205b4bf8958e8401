"""leakcov's own standard streams. One that is closed, or that nobody reads any more, changes no verdict."""

import errno
import io
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_NOBODY_READS = errno.EPIPE, errno.EIO, errno.EBADF


class _Forgiving(io.FileIO):
    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if self.fileno() == 1 and error.errno not in _NOBODY_READS:  # there a result may be being saved
                raise
            return memoryview(data).nbytes


def _forgiving(descriptor: int, like: io.TextIOWrapper | None) -> io.TextIOWrapper:
    raw = io.BufferedWriter(_Forgiving(descriptor, "w", closefd=False))
    return io.TextIOWrapper(raw, like.encoding if like else None, errors="backslashreplace", line_buffering=True)


def prepare_streams() -> None:
    """The number of a closed stream is filled, so that no file of ours gets it. A child still finds it closed."""
    while (filler := os.open(os.devnull, os.O_RDWR)) <= 2:
        continue
    os.close(filler)
    if sys.stdout is sys.__stdout__:
        sys.stdout = _forgiving(1, sys.__stdout__)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _forgiving(2, sys.__stderr__)
