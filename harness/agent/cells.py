"""Keeps the text of a notebook's cells, which are in no file."""

from __future__ import annotations

import functools
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any


def _note(name: str, source: str) -> None:
    """Strings and comments may hold secrets, so each line is cut at the first."""
    lines = [re.sub(r"""(["'#]).*""", r"\1", line) for line in source.splitlines()]
    with Path(os.environ["LEAKCOV_SCRATCH"], f"cells-{os.getpid()}").open("a", encoding="ascii") as file:
        print(json.dumps([name, lines]), file=file)


def watch(compiler: Any) -> None:
    """`compiler` is IPython's CachingCompiler, which gives each cell the name that its frames bear."""
    real = compiler.cache

    @functools.wraps(real)
    def cache(self: object, source: str, *rest: Any, **named: Any) -> Any:
        name = real(self, source, *rest, **named)
        with suppress(Exception):
            _note(name, source)
        return name

    compiler.cache = cache
