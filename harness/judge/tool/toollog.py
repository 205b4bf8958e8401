"""Reads what compute-sanitizer or cuda-memcheck said.

Lines are recognised by their words alone, since the prefix can be changed, and CI systems and
launchers put their own before it.
"""

import re
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from ...model.errors import InputError
from ...model.reasons import Reason, Why
from ...model.results import InvalidAccess
from .accesses import AccessReader
from .failed_calls import FailedCall, count_failed_calls
from .logtext import CutShortError, text_blocks
from .xmllog import is_xml, read_xml

MAX_DISTINCT_LEAKS = 100_000
_MAX_BACKTRACE = 1 << 16
_MAX_PLACES = 16

Form = Literal["block", "array", "heap", "module"]

_NUMBER = r"(\d{1,3}(?:[,.'’_ \u00a0\u202f]\d{2,3}){0,7}|\d{1,20})"  # noqa: RUF001
_SUMMARY = re.compile(rf"LEAK SUMMARY: +{_NUMBER} +bytes? +leaked +in +{_NUMBER} +allocation")
_ERRORS = re.compile(rf"ERROR SUMMARY: +(?:1 +error|{_NUMBER} +errors)\b(?! +w)")
_NOT_PRINTED = re.compile(r"ERROR SUMMARY: .* not printed\. .* printed errors")
_BANNER = re.compile(r"(?:COMPUTE-SANITIZER|CUDA-MEMCHECK)[ \t]*$")
_LEAK = re.compile(rf"{_NUMBER} bytes? ([^\n]*)")
_LISTED = re.compile(rf"Leaked {_NUMBER} bytes? ")
_OTHER_ENDING = re.compile(r"RACECHECK SUMMARY: \d+ hazards? displayed \(.*\)")
_ABOUT_A_CALL = "CUDA API Error:", "Free-before-alloc"
"""Like a leak and a failed call, these records leave the context alive. Any other kind may not."""
_COMPLAINT = re.compile(r"=== ((?:Error|Unable to|Failed to|Could ?n[o']t|Target application)\b[^\n]{0,300})")
_ADDRESS = re.compile(r"0x([0-9a-f]{1,16})\b")
_PLACE = re.compile(r"([\w.+-]{1,100}\.\w{1,4}:\d{1,9})(?: \[0x|:| ?$)")
_PROBES_FRAME = re.compile(r" in lib(leakcov|cuda)\.so")
_FAILURES = (
    "Error: process didn't terminate successfully",
    "Error: Target application terminated before first instrumented API call",
    "Error: couldn't find exit code",
    "Error: No attachable process found",
    "Error: Device not supported",
    "Error: Target application doesn't exist",
    "Error: Failed to initialize",
    "Internal Sanitizer Error",
    "Internal Memcheck Error",
    "Internal error (",
    "No CUDA-MEMCHECK results found",
    "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED",
)


class ToolLeak(NamedTuple):
    bytes: int
    form: Form
    places: tuple[str, ...]
    """The "file:line" of each frame that has one, innermost first."""


@dataclass
class ToolLog:
    reported_bytes: int | None = None
    allocations: int | None = None
    problem: Reason | None = None
    """Why the log is not complete."""
    leaks: Counter[ToolLeak] = field(default_factory=Counter)
    addresses: dict[ToolLeak, "array[int]"] = field(default_factory=dict)
    accesses: list[InvalidAccess] = field(default_factory=list)
    summaries: int = 0
    listed_bytes: int = 0
    """The sum of its leak records, which a log may have with no summary."""
    other_runs: int = 0
    """Runs that ended with no leak check, as those of initcheck do."""
    failed_calls: Counter[FailedCall] = field(default_factory=Counter)
    other_errors: int = 0
    """Those that its summaries count, and that are neither leaks nor about a call."""

    @property
    def warning(self) -> Reason | None:
        """Why a log that is complete still proves nothing."""
        faulted = self.other_errors > 0 or self.accesses or any(call.is_sticky for call in self.failed_calls)
        return Why.ZERO_AFTER_FAULT() if faulted and self.reported_bytes == 0 else None

    @property
    def complete(self) -> bool:
        return self.problem is None


def total_of(leaks: Counter[ToolLeak]) -> int:
    return sum(leak.bytes * count for leak, count in leaks.items())


def _integer(text: str) -> int:
    return int(text) if text.isdecimal() else int(re.sub(r"\D", "", text))


def _lines_with(text: str, word: str) -> Iterator[str]:
    at = text.find(word)
    while at >= 0:
        end = text.find("\n", at)
        end = len(text) if end < 0 else end
        yield text[at:end]
        at = text.find(word, end)


def _places(backtrace: str) -> tuple[str, ...]:
    """Only the first backtrace is this leak's; any other belongs to an error that follows it."""
    parts = backtrace.split("Saved host backtrace", 2)
    if len(parts) < 2 or parts[0].count("\n") > 2:
        return ()
    frames = (line for line in _lines_with(parts[1], "Host Frame:") if not _PROBES_FRAME.search(line))
    found = (_PLACE.search(line[-400:]) or _PLACE.search(line[:400]) for line in frames)
    return tuple(match[1] for match in found if match)[:_MAX_PLACES]


class _Reader:
    def __init__(self, with_leaks: bool) -> None:
        self.log = ToolLog()
        self._with_leaks = with_leaks
        self._banners = self._endings = self._other_endings = 0
        self._complaint: str | None = None
        self._failure: str | None = None
        self._blank = True
        self._accesses = AccessReader()
        self._open_leak = self._last_line = ""
        self._known: dict[str, tuple[str, ...]] = {}

    def _leak(self, text: str) -> None:
        match = _LEAK.match(text)
        if not match:
            return
        size, rest, backtrace = _integer(match[1]), match[2], text[match.end() :]
        form: Form = "array" if "CUDA array" in rest else "module" if "CUDA module" in rest else "block"
        if "device heap" in rest:
            form = "heap"
        if (places := self._known.get(backtrace)) is None:
            if len(self._known) > 512:
                self._known.clear()
            places = self._known[backtrace] = _places(backtrace)
        leak = ToolLeak(size, form, places)
        if leak in self.log.leaks or len(self.log.leaks) < MAX_DISTINCT_LEAKS:
            self.log.leaks[leak] += 1
            if address := _ADDRESS.search(rest):
                self.log.addresses.setdefault(leak, array("Q")).append(int(address[1], 16))

    def feed(self, text: str) -> None:
        log = self.log
        self._blank = self._blank and not text.strip()
        self._last_line = text[text.rfind("\n") + 1 :] if text else self._last_line
        self._banners += sum(
            bool(_BANNER.match(line))
            for word in ("COMPUTE-SANITIZER", "CUDA-MEMCHECK")
            for line in _lines_with(text, word)
        )
        for line in _lines_with(text, "LEAK SUMMARY:"):
            if match := _SUMMARY.match(line):
                log.summaries += 1
                log.reported_bytes = (log.reported_bytes or 0) + _integer(match[1])
                log.allocations = (log.allocations or 0) + _integer(match[2])
        for ending in filter(None, map(_ERRORS.match, _lines_with(text, "ERROR SUMMARY:"))):
            self._endings += 1
            log.other_errors += _integer(ending[1] or "1")
        log.other_errors -= sum(map(text.count, _ABOUT_A_CALL))
        count_failed_calls(text, log.failed_calls)
        self._failure = self._failure or next((words for words in _FAILURES if words in text), None)
        self._other_endings += sum(bool(_OTHER_ENDING.match(line)) for line in _lines_with(text, "RACECHECK SUMMARY:"))
        log.listed_bytes += sum(_integer(digits) * count for digits, count in Counter(_LISTED.findall(text)).items())
        if not self._complaint and not log.listed_bytes and (complaint := _COMPLAINT.search(text)):
            self._complaint = complaint[1].strip()
        if self._with_leaks:
            self._accesses.feed(text)
            pieces = (self._open_leak + text).split("Leaked ")
            self._open_leak = f"Leaked {pieces.pop()[:_MAX_BACKTRACE]}" if len(pieces) > 1 else ""
            for piece in pieces[1:]:
                self._leak(piece)

    def _ends_inside_a_line(self) -> bool:
        line = self._last_line.rstrip()
        if "ERROR SUMMARY:" in line:
            return not (_ERRORS.search(line) and line.endswith(("error", "errors"))) and not _NOT_PRINTED.search(line)
        if _OTHER_ENDING.search(line):
            return False
        return line.lstrip().startswith("=") or bool(re.search(r"===(?: |$)", line))

    def finish(self, cut: bool) -> ToolLog:
        log = self.log
        self._leak(self._open_leak.removeprefix("Leaked "))
        log.accesses = self._accesses.finish()
        log.other_errors -= log.failed_calls.total() + (log.allocations or 0)
        ended = self._endings + self._other_endings
        log.other_runs = max(ended - log.summaries, 0)
        could_not_start = self._complaint if not ended and not log.summaries else None
        has_every_ending = 1 <= log.summaries <= self._endings and (self._banners or log.summaries) <= ended
        has_no_stray_ending = not log.other_runs or self._banners == ended
        if self._failure or could_not_start:
            log.problem = Why.LOG_HAS_FAILURE(words=self._failure or could_not_start)
        elif self._blank and not cut:
            log.problem = Why.LOG_EMPTY()
        elif not log.summaries and ended:
            log.problem = Why.LOG_WITHOUT_LEAK_CHECK()
        elif not log.summaries and log.listed_bytes:
            log.problem = Why.LOG_WITHOUT_SUMMARY(listed=log.listed_bytes)
        elif not log.summaries and not self._banners and not cut:
            log.problem = Why.LOG_OF_NO_TOOL()
        elif cut or not (has_every_ending and has_no_stray_ending) or self._ends_inside_a_line():
            log.problem = Why.LOG_CUT_SHORT()
        return log


def _from_xml(blocks: Iterator[str], name: str) -> ToolLog:
    total, leaks, problem = read_xml(blocks, name)
    return ToolLog(problem=problem, listed_bytes=total) if problem else ToolLog(total, leaks, listed_bytes=total)


def parse_log(file: BinaryIO, name: str, with_leaks: bool = True) -> ToolLog:
    """Several runs or ranks in one stream are summed, and all must be complete."""
    reader, blocks = _Reader(with_leaks), text_blocks(file, name)
    try:
        first = next(filter(None, blocks), "")
        if is_xml(first):
            return _from_xml(chain([first], blocks), name)
        for text in chain([first], blocks):
            reader.feed(text)
    except CutShortError:
        return reader.finish(cut=True)
    return reader.finish(cut=False)


def read_log(path: Path, with_leaks: bool = True) -> ToolLog:
    try:
        with path.open("rb", buffering=0) as file:
            return parse_log(file, str(path), with_leaks)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
