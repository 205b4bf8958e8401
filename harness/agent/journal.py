"""Writes the journal from which the probe learns where tests and fixtures begin and end."""

from __future__ import annotations

import os
from collections.abc import Mapping

from . import probe

_PATH = f"{os.environ.get('LEAKCOV_SCRATCH', os.devnull)}/journal-{os.getpid()}"
_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%&=\n\0"}
_open, _seek, _write, _close = os.open, os.lseek, os.write, os.close  # a test may replace these, as pyfakefs does


def write(event: str, fields: Mapping[str, object]) -> int:
    """Returns the line's offset, by which the probe knows the scope that it begins.

    The file is opened anew each time, because a test may close descriptors that it does not own.
    """
    words = (f"&{name.translate(_ESCAPES)}={str(value).translate(_ESCAPES)}" for name, value in fields.items())
    line = f"event={event}{''.join(words)}\n".encode(errors="replace")
    try:
        file = _open(_PATH, os.O_WRONLY | os.O_CREAT, 0o644)
        try:
            offset = _seek(file, 0, os.SEEK_END)
            _write(file, line)
        finally:
            _close(file)
    except OSError:
        return -1
    if library := probe.library():
        library.leakcov_journal_written()
    return offset
