"""Shows paths: one on a line, or several as a tree that parts where they do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model.frames import split_step
from ..model.units import plural, size

BRIEF_STEPS = 4
SHOWN_STEPS = 12


class Branch(NamedTuple):
    path: tuple[str, ...]
    bytes: int
    objects: int
    note: str = ""


def _chain(steps: Sequence[str], most: int) -> str:
    return " < ".join([*steps[:most], *(["..."] if len(steps) > most else [])])


def brief_path(path: Sequence[str]) -> str:
    """Such as "alloc.c:4 < solver.c:16"."""
    return _chain([split_step(step)[1] for step in path[: BRIEF_STEPS + 1]], BRIEF_STEPS)


def full_path(path: Sequence[str]) -> str:
    return _chain(path, SHOWN_STEPS)


def shared_steps(paths: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The frames that all these paths begin with: their wrapper."""
    first, last = min(paths), max(paths)
    return first[: next((at for at, step in enumerate(first) if step != last[at]), len(first))]


def caller_lines(branches: Sequence[Branch], depth: int, most: int, indent: str = "") -> Iterator[str]:
    """The callers of a wrapper that is `depth` frames deep, largest first, with at most `most` paths in all."""
    callers: dict[str, list[Branch]] = defaultdict(list)
    for branch in branches:
        callers[branch.path[depth] if len(branch.path) > depth else ""].append(branch)
    ranked = sorted(callers.items(), key=lambda entry: -sum(branch.bytes for branch in entry[1]))
    for at, (step, theirs) in enumerate(ranked):
        if most <= 0:
            rest = [branch for _, others in ranked[at:] for branch in others]
            yield f"{indent}{size(sum(branch.bytes for branch in rest))} from {plural(len(rest), 'more path')}"
            return
        shared = shared_steps([branch.path for branch in theirs])
        has_callers = any(len(branch.path) > len(shared) for branch in theirs) and bool(step)
        total = f"{size(sum(b.bytes for b in theirs))} in {sum(b.objects for b in theirs):,}"
        note = f" ({theirs[0].note})" if len(theirs) == 1 and theirs[0].note else ""
        yield f"{indent}{total} from {full_path(shared[depth:]) or 'no caller'}{note}"
        if has_callers:
            yield from caller_lines(theirs, len(shared), most, indent + "  ")
        most -= len(theirs)
