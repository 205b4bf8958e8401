"""How a frame is named, in paths, stacks and suppression rules alike."""

import re
from functools import lru_cache
from posixpath import basename

from .records import Frame

CELL = "<cell>"
"""The file of a notebook's cell, which is known by its text."""


def place_of(frame: Frame) -> str:
    if frame.file == CELL:
        return f"cell `{frame.text}`"
    return f"{basename(frame.file)}:{frame.line}" if frame.file else f"{basename(frame.module)}+{frame.offset:#x}"


@lru_cache(maxsize=1 << 16)
def short_name(function: str) -> str:
    """Without its arguments, or the suffix of a clone that the optimiser made."""
    name = re.sub(r"(?<=[\w>])\(.*|\.(_omp_fn|constprop|isra|part|cold).*", "", function)
    return source_name(name) if len(name) <= 60 else name.partition("<")[0]


def source_name(text: str) -> str:
    """With a procedure's name as its Fortran programmer wrote it, where gfortran or flang has encoded that."""
    text = re.sub(r"^(MAIN__?|_QQmain)\b", "main program", text)
    text = re.sub(r"^__(\w+?)_MOD_(\w+)", r"\1::\2", text)
    return re.sub(r"^_QM([a-z0-9_]+)P([a-z0-9_]+)", r"\1::\2", text)


def step_name(function: str | None, place: str) -> str:
    return f"{function} ({place})" if function else place


def split_step(step: str) -> tuple[str, str]:
    """The function, if it has one, and the place."""
    function, bracket, place = step.partition(" (") if " (cell `" in step else step.rpartition(" (")
    return (function, place[:-1]) if bracket and place.endswith(")") else ("", step)
