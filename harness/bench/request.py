"""What `leakcov bench` is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class BenchRequest:
    texts: Sequence[str]
    repeats: int
    tool_repeats: int
    tool: str
    build_folder: Path | None
