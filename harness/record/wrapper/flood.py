"""Notices a tool that only goes on printing a kernel's errors. One for each of a million threads would take hours."""

from contextlib import suppress
from pathlib import Path

from ...model.units import MIB

MOST_ERRORS = 1000
_OF_ONE_THREAD = b" by thread ("


class Flood:
    def __init__(self, log: Path) -> None:
        self._log, self._offset, self._errors = log, 0, 0

    def has_begun(self) -> bool:
        with suppress(OSError), self._log.open("rb") as file:
            file.seek(self._offset)
            news = file.read(MIB)
            self._offset += len(news)
            self._errors += news.count(_OF_ONE_THREAD)
        return self._errors >= MOST_ERRORS
