"""Gives every pass of an audit the same standard input, and takes no more of it than the first pass read."""

import ctypes
import fcntl
import os
import select
import socket
import stat
import subprocess
import sys
import tempfile
import termios
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_PIECE = select.PIPE_BUF
"""The program's pipe holds one piece, so it takes another only when that one has been read."""
_POLL_SECONDS = 0.05


def _is_ready(done: threading.Event, readable: list[int], writable: list[int]) -> bool:
    """False if the pass ends first."""
    while not done.is_set():
        if any(select.select(readable, writable, [], _POLL_SECONDS)):
            return True
    return False


def _unread_bytes(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def _show_a_piece(pipe: int) -> int:
    """Copies the start of the input into the pipe, and leaves it in the input too. Returns its length."""
    if stat.S_ISFIFO(os.fstat(0).st_mode):
        return max(int(ctypes.CDLL(None).tee(0, pipe, ctypes.c_size_t(_PIECE), 0)), 0)
    with socket.socket(fileno=os.dup(0)) as source:
        return os.write(pipe, source.recv(_PIECE, socket.MSG_PEEK))


class Replay:
    def __init__(self) -> None:
        self._mode = os.fstat(0).st_mode if os.get_inheritable(0) else None
        self._start = os.lseek(0, 0, os.SEEK_CUR) if self._mode and stat.S_ISREG(self._mode) else 0
        self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._is_first = True
        self.lost: str | None = None
        """Why the input could not be kept for another pass. The pass in hand still gets all of it."""

    def close(self) -> None:
        self._spool.close()

    def _keep(self, data: bytes) -> None:
        try:
            while data and not self.lost:
                data = data[self._spool.write(data) :]
        except OSError as error:
            self.lost = error.strerror

    def _feed_and_keep(self, pipe: int, done: threading.Event) -> None:
        while _is_ready(done, [0], []) and (shown := _show_a_piece(pipe)):
            _is_ready(done, [], [pipe])
            self._keep(os.read(0, shown - _unread_bytes(pipe)))

    def _feed_again(self, pipe: int, done: threading.Event) -> None:
        self._spool.seek(0)
        while _is_ready(done, [], [pipe]) and (piece := self._spool.read(_PIECE)):
            os.write(pipe, piece)

    @staticmethod
    @contextmanager
    def _pipe_fed_by(feed: Callable[[int, threading.Event], None]) -> Iterator[int]:
        reader, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _PIECE)
        done = threading.Event()

        def feed_and_close() -> None:
            with suppress(OSError):
                feed(writer, done)
            os.close(writer)

        feeder = threading.Thread(target=feed_and_close)
        feeder.start()
        try:
            yield reader
        finally:
            done.set()
            feeder.join()
            os.close(reader)

    @contextmanager
    def for_pass(self) -> Iterator[int | None]:
        """The descriptor to hand on, or None for leakcov's own."""
        is_first, self._is_first = self._is_first, False
        if self._mode is None:
            yield None if is_first else subprocess.DEVNULL
        elif stat.S_ISFIFO(self._mode) or stat.S_ISSOCK(self._mode):
            with self._pipe_fed_by(self._feed_and_keep if is_first else self._feed_again) as pipe:
                yield pipe
        elif stat.S_ISREG(self._mode) and not is_first:
            left_off = os.lseek(0, 0, os.SEEK_CUR)
            os.lseek(0, self._start, os.SEEK_SET)
            yield None
            os.lseek(0, left_off, os.SEEK_SET)
        else:
            yield None
