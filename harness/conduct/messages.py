"""What a command says on standard error."""

import sys
from collections.abc import Iterable

from ..model.machine import Seat
from ..report.text import seating, visible


def tell(message: str) -> None:
    print(f"leakcov: {visible(message)}", file=sys.stderr, flush=True)


def tell_census(census: Iterable[Seat]) -> None:
    for line in seating(census)[:8]:
        tell(f"census: {line}")
