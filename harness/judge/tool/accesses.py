"""Reads the invalid accesses in a tool's log. Each is a headline, its place in a kernel, and a thread."""

import re
from collections import Counter

from msgspec.structs import replace

from ...model.results import InvalidAccess

MAX_DISTINCT = 1000
_MAX_REPORT = 1 << 14

_HEADLINE = re.compile(
    r"Invalid (?:__\w+__ )?(?:read|write|atomic|access|address)[^\n]*|Out-of-range [^\n]*|Misaligned [^\n]*"
    r"|Malloc/Free Error[^\n]*|Use-(?:before-alloc|after-free)[^\n]*|Illegal [^\n]*|Stack overflow[^\n]*"
    r"|(?:Warp |Lane |Device )(?:Illegal|Misaligned|Out Of Range|User Stack|Hardware Stack|Invalid)[^\n]*"
)
_FIRST_WORDS = ("Invalid", "Out-of-range", "Out Of Range", "Misaligned", "Malloc/", "Use-", "Illegal", "Stack")
"""Looking for these first keeps a huge log of leaks quick."""
_PLACE = r"(?:\S*/)?(?P<site>[^\s/]+:\d+)"
_WHERE = (
    re.compile(rf" at 0x\w+ in (?:{_PLACE}:)?(?P<kernel>[^\n]+)"),
    re.compile(rf" at (?P<kernel>[^\n]+?)\+0x\w+(?: in {_PLACE})?"),
)
_HOST_LINE = re.compile(r"Host Frame:[^\n]*?([\w.+-]{1,100}\.\w{1,4}:\d{1,9})")
_NOT_THE_USERS = re.compile(r"tmpxft_|\.stub\.c:|cuda_runtime|device_stub")


def users_line(report: str) -> str | None:
    """The frame after a kernel's stub is the kernel's own definition, and the next one is the launch."""
    frames = list(_HOST_LINE.finditer(report))
    stubs = [at for at, match in enumerate(frames) if "device_stub" in match[0]]
    later = frames[stubs[-1] + 2 :] if stubs else frames
    return next((match[1] for match in later or frames if not _NOT_THE_USERS.search(match[0])), None)


def _access(headline: str, report: str) -> InvalidAccess | None:
    first_lines = "\n".join(report.split("\n", 3)[:3])
    where = next(filter(None, (pattern.search(first_lines) for pattern in _WHERE)), None)
    if where is None:
        return None
    own = re.split(r"Leaked |Program hit ", report, maxsplit=1)[0]
    return InvalidAccess(
        kind=headline.strip()[:120],
        kernel=where["kernel"].strip()[:200],
        site=where["site"],
        launched_at=users_line(own),
    )


class AccessReader:
    def __init__(self) -> None:
        self._counts: Counter[InvalidAccess] = Counter()
        self._open = ""

    def _add(self, headline: str, report: str) -> None:
        access = _access(headline, report)
        if access and (access in self._counts or len(self._counts) < MAX_DISTINCT):
            self._counts[access] += 1

    def feed(self, text: str) -> None:
        """The last report may go on in the next text, so it is kept until that comes."""
        if not self._open and not any(word in text for word in _FIRST_WORDS):
            return
        text, self._open = self._open + text, ""
        starts = list(_HEADLINE.finditer(text))
        for match, following in zip(starts, [*starts[1:], None], strict=False):
            if following is None and len(text) - match.start() < _MAX_REPORT:
                self._open = text[match.start() :]
            else:
                self._add(match[0], text[match.end() : following.start() if following else match.end() + _MAX_REPORT])

    def finish(self) -> list[InvalidAccess]:
        """The most frequent first."""
        if match := _HEADLINE.search(self._open):
            self._add(match[0], self._open[match.end() :])
        return [replace(access, count=count) for access, count in self._counts.most_common()]
