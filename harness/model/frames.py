"""How a frame is named, in paths, stacks and suppression rules alike."""

import re
from functools import lru_cache
from posixpath import basename

from .records import Frame


def place_of(frame: Frame) -> str:
    return f"{basename(frame.file)}:{frame.line}" if frame.file else f"{basename(frame.module)}+{frame.offset:#x}"


@lru_cache(maxsize=1 << 16)
def short_name(function: str) -> str:
    """Without its arguments, or the suffix of a clone that the optimiser made."""
    name = re.sub(r"(?<=[\w>])\(.*|\.(_omp_fn|constprop|isra|part|cold).*", "", function)
    return name if len(name) <= 60 else name.partition("<")[0]


def step_name(function: str | None, place: str) -> str:
    return f"{function} ({place})" if function else place


def split_step(step: str) -> tuple[str, str]:
    """The function, if it has one, and the place."""
    function, bracket, place = step.rpartition(" (")
    return (function, place[:-1]) if bracket and place.endswith(")") else ("", step)
