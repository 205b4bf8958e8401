"""Sizes, times and rank lists, to and from text."""

import math
import re
from collections.abc import Iterable

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30
PAGE = 2 * MIB
"""The unit in which the driver takes device memory, and so the meters' resolution."""

_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,20})?)\s*(?:([kmgt])(i?)b?|b|bytes?)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"^[1-9]\d{0,2}(?:(?:[,_' \u2019]\d{3})+|(?:\.\d{3}){2,}|\.\d{3}(?= ?b))(?!\d)", re.IGNORECASE)
"""One point before three digits is a decimal point, except in a number of bytes."""

_TIME_UNITS = {"d(?:ays?)?": 86400, "h(?:ours?|rs?)?": 3600, "m(?:in(?:ute)?s?)?": 60, "s(?:ec(?:ond)?s?)?": 1}
_WORDED_TIME = re.compile("".join(rf"(?:(\d*\.?\d+) ?{unit} ?)?" for unit in _TIME_UNITS), re.IGNORECASE)
_SLURM_TIMES = (
    re.compile(r"(\d+)-(\d+)(?::([0-5]?\d))?(?::([0-5]?\d))?"),
    re.compile(r"()(\d+):([0-5]?\d):([0-5]?\d)"),
    re.compile(r"()()(\d+):([0-5]?\d)"),
)
"""Each pattern of a time has four groups: days, hours, minutes and seconds."""


def parse_size(text: str) -> int:
    """Read "4096", "20GiB" or "1.5 GB". A bare "G" is binary, as in nvidia-smi and Slurm."""
    plain = _GROUPED.sub(lambda digits: re.sub(r"\D", "", digits[0]), " ".join(text.split()), count=1)
    match = _SIZE.fullmatch(plain)
    if not match:
        raise ValueError(f"{text!r} is not a size such as 4096, 64MiB or 20GiB")
    number, prefix, binary = match.groups()
    decimal = not binary and text.strip().lower().endswith("b")
    unit: int = (1000 if decimal else 1024) ** (1 + "kmgt".index(prefix.lower())) if prefix else 1
    return round(float(number) * unit) if "." in number else int(number) * unit


def parse_seconds(text: str) -> float:
    """Read "90", "5min", "1h30m", or Slurm's "1:30:00" and "2-00:00:00". A bare number is seconds."""
    plain = " ".join(text.split())
    match = next(filter(None, (pattern.fullmatch(plain) for pattern in (_WORDED_TIME, *_SLURM_TIMES))), None)
    try:
        parts = zip(match.groups(), _TIME_UNITS.values(), strict=True) if match else [(plain.removesuffix("s"), 1)]
        value = sum(float(part or 0) * unit for part, unit in parts)
    except ValueError:
        value = 0
    if not 0 < value < math.inf:
        raise ValueError(f"{text!r} is not a time such as 30, 90s, 5min, 1h30m or 1:30:00")
    return value


def size(count: int | None) -> str:
    if count is None:
        return "unknown"
    for unit, name in ((GIB << 10, "TiB"), (GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if abs(count) >= unit:
            return f"{count / unit:.2f}".rstrip("0").rstrip(".") + f" {name}"
    return f"{count} B"


def duration(seconds: float) -> str:
    """In the largest unit of which there are two."""
    units = (86400, "day"), (3600, "hour"), (60, "minute")
    length, name = next((unit for unit in units if seconds >= 2 * unit[0]), (1, "second"))
    return plural(max(round(seconds / length), 1), name)


def first_and_more(names: Iterable[str]) -> str:
    first, *others = names
    return f"{first} and {len(others)} more" if others else first


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rank_list(ranks: Iterable[int]) -> str:
    """Give "rank 3", or "ranks 0-2, 5"."""
    ordered = sorted(set(ranks))
    runs: list[list[int]] = []
    for rank in ordered:
        if runs and runs[-1][1] == rank - 1:
            runs[-1][1] = rank
        else:
            runs.append([rank, rank])
    text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    return f"rank {text}" if len(ordered) == 1 else f"ranks {text}"


def clamped(amount: int, least: int, most: int) -> int:
    """Where the two limits cross, `least` holds."""
    return max(least, min(amount, most))
