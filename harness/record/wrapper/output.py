"""Keeps what a program prints. It reaches the run folder only once its secrets are masked."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...model.secrets import private_values
from ...store.privacy import write_masked


@contextmanager
def captured(path: Path, secrets: Collection[str]) -> Iterator[int]:
    """Gives the descriptor to print to. `secrets` are those that the environment does not show."""
    with tempfile.TemporaryFile("a+b", dir=path.parent) as raw:
        yield raw.fileno()
        raw.seek(0)
        write_masked(path, raw, {*secrets, *private_values(os.environ)})
