"""Reads the CUDA calls that failed in a tool's log."""

import re
from collections import Counter
from typing import NamedTuple

from ...model.results import BAD_FREE, InvalidAccess
from .accesses import MAX_DISTINCT, users_line

_RECORD = re.compile(
    r"Program hit (?P<error>\w{1,80}) \(error (?P<number>\d{1,9})\)[^\n]*?(?: call to (?P<call>\w{1,80})[^\n]*)?\n"
    r"(?P<backtrace>(?:[^\n]*(?:Saved host backtrace|Host Frame:|       in )[^\n]*\n){0,64})"
)
_FREES = re.compile(r"cudaFree(Async|Host)?|cuMemFree(Async|Host)?(_\w+)?")
_NOT_ALLOCATED = "cudaErrorInvalidValue", "cudaErrorInvalidDevicePointer", "CUDA_ERROR_INVALID_VALUE"
_STICKY = {700, 702, 710, *range(714, 720)}
"""The errors after which a context is dead, by cuda.h."""


class FailedCall(NamedTuple):
    call: str
    error: str
    site: str | None
    is_sticky: bool

    @property
    def is_bad_free(self) -> bool:
        return bool(_FREES.fullmatch(self.call)) and self.error in _NOT_ALLOCATED


def count_failed_calls(text: str, counts: Counter[FailedCall]) -> None:
    for record in _RECORD.finditer(text):
        is_sticky = int(record["number"]) in _STICKY
        call = FailedCall(record["call"] or "a call", record["error"], users_line(record["backtrace"]), is_sticky)
        counts[call if call in counts or len(counts) < MAX_DISTINCT else call._replace(site=None)] += 1


def bad_frees(counts: Counter[FailedCall]) -> list[InvalidAccess]:
    return [
        InvalidAccess(kind=BAD_FREE, kernel=failed.call, site=failed.site, count=count)
        for failed, count in counts.most_common()
        if failed.is_bad_free
    ]


def other_failures(counts: Counter[FailedCall]) -> list[tuple[str, str, int]]:
    """Each call with its error and count, the most frequent first. A sticky error only repeats a kernel's."""
    totals: Counter[tuple[str, str]] = Counter()
    for failed, count in counts.items():
        if not failed.is_bad_free and not failed.is_sticky:
            totals[failed.call, failed.error] += count
    return [(call, error, count) for (call, error), count in totals.most_common()]
