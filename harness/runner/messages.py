"""What a command says on standard error."""

import sys
from collections.abc import Iterable

from ..model.machine import Seat
from ..report.text import seating, visible


def tell(message: str) -> None:
    print(f"leakcov: {visible(message)}", file=sys.stderr, flush=True)


def tell_preflight(preflight: Iterable[Seat]) -> None:
    for line in seating(preflight)[:8]:
        tell(f"preflight: {line}")
