"""Shows paths: one on a line, or several as a tree that parts where they do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ..model.frames import split_step
from ..model.units import plural, size

BRIEF_STEPS = 4
SHOWN_STEPS = 12


class Branch(Struct, gc=False):
    path: tuple[str, ...]
    bytes: int
    objects: int
    note: str = ""


def _bytes(branches: Sequence[Branch]) -> int:
    return sum([branch.bytes for branch in branches])


def _chain(steps: Sequence[str], most: int) -> str:
    return " < ".join([*steps[:most], *(["..."] if len(steps) > most else [])])


def _brief_step(step: str) -> str:
    """Without a line, it is the function that says where."""
    function, place = split_step(step)
    return function if function and "+0x" in place else place


def brief_path(path: Sequence[str]) -> str:
    """Such as "alloc.c:4 < solver.c:16"."""
    return _chain([_brief_step(step) for step in path[: BRIEF_STEPS + 1]], BRIEF_STEPS)


def full_path(path: Sequence[str]) -> str:
    return _chain(path, SHOWN_STEPS)


def shared_steps(paths: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The frames that all these paths begin with: their wrapper."""
    first, last = min(paths), max(paths)  # what these two share, all between them do
    return first[: next((at for at, step in enumerate(first) if step != last[at]), len(first))]


def caller_lines(branches: Sequence[Branch], depth: int, most: int, indent: str = "") -> Iterator[str]:
    """The callers of a wrapper that is `depth` frames deep, largest first. They share room for `most` paths."""
    callers: dict[str, list[Branch]] = defaultdict(list)
    for branch in branches:
        callers[branch.path[depth] if len(branch.path) > depth else ""].append(branch)
    ranked = sorted(callers.values(), key=_bytes, reverse=True)
    shown, rest = ranked[:most], [branch for theirs in ranked[most:] for branch in theirs]
    room = most if len(branches) <= most else most // len(shown)
    for theirs in shown:
        shared = shared_steps([branch.path for branch in theirs])
        objects = sum([branch.objects for branch in theirs])
        note = f" ({theirs[0].note})" if len(theirs) == 1 and theirs[0].note else ""
        yield f"{indent}{size(_bytes(theirs))} in {objects:,} from {full_path(shared[depth:]) or 'no caller'}{note}"
        if room > 1 and any(len(branch.path) > len(shared) for branch in theirs):
            yield from caller_lines(theirs, len(shared), room, indent + "  ")
    if rest:
        yield f"{indent}{size(_bytes(rest))} from {plural(len(rest), 'more path')}"
