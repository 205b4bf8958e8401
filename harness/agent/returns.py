"""Notices when one of the program's functions first returns, while its variables still hold what they held.

Most scripts keep their work in `main`, so that by the end of the program the pile and its holder are gone.
This needs `sys.monitoring`, which came with Python 3.12.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FrameType, FunctionType
from typing import Literal

When = Literal["running", "return", "end"]
"""The program is in the middle of its work; one of its functions is returning; or its work, or a test's, is over."""

TOOL = 4
"""Python reserves 0, 1, 2 and 5 for debuggers, coverage, profilers and optimisers."""
_IS_FUNCTION = 0x2
_RUNNERS = ("pytest", "_pytest", "torch")


def _application() -> str:
    """The installed package that the program is, if `python -m` or an entry script started it."""
    main = vars(sys.modules["__main__"])
    if spec := main.get("__spec__"):
        return str(spec.name).partition(".")[0]
    entries = [each for each in list(main.values()) if type(each) is FunctionType]
    is_entry_script = len(entries) == 1 and entries[0].__module__ != "__main__"
    return str(entries[0].__module__).partition(".")[0] if is_entry_script else ""


def is_users(file: str) -> bool:
    if "-packages/" in file:
        package = file.rpartition("-packages/")[2].partition("/")[0]
        return package == _application() and package not in _RUNNERS
    standard = getattr(sys, "_stdlib_dir", None) or f"{sys.base_prefix}/lib/python"
    return bool(file) and not file.startswith((standard, "<frozen"))


def stack_from(frame: FrameType | None) -> Iterator[FrameType]:
    """Without our own frames."""
    while frame:
        if frame.f_globals.get("__package__") != __package__:
            yield frame
        frame = frame.f_back


def _functions_in_sight() -> Iterator[CodeType]:
    """Those that are running, and those that the running modules define."""
    for frame in stack_from(sys._getframe()):
        if is_users(frame.f_code.co_filename):
            candidates = (frame.f_code, *frame.f_code.co_consts)
            yield from (code for code in candidates if isinstance(code, CodeType) and code.co_flags & _IS_FUNCTION)


def watch(on_return: Callable[[], None]) -> None:
    monitoring = getattr(sys, "monitoring", None)
    if monitoring is None or monitoring.get_tool(TOOL) not in (None, "leakcov"):
        return

    def returning(*_: object) -> object:
        with suppress(Exception):
            on_return()
        return monitoring.DISABLE

    if monitoring.get_tool(TOOL) is None:
        monitoring.use_tool_id(TOOL, "leakcov")
        monitoring.register_callback(TOOL, monitoring.events.PY_RETURN, returning)
    for code in _functions_in_sight():
        monitoring.set_local_events(TOOL, code, monitoring.events.PY_RETURN)
