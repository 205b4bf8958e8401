"""The variables from which a search starts."""

from __future__ import annotations

import ctypes
import gc
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from .returns import When, is_users, stack_from

NOTEBOOK = "the notebook"
_IMPORT_SYSTEM = ("__loader__", "__spec__")
_OTHER_NAME_OF_AN_OUTPUT = re.compile(r"_{1,3}|_\d+|_oh")


class Root(NamedTuple):
    value: object
    name: str
    file: str
    function: str = ""
    module: str = ""


def namespaces() -> list[dict[str, Any]]:
    modules = (module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType))
    return [object.__getattribute__(module, "__dict__") for module in modules]


def _may_ask_for_threads() -> bool:
    """Python 3.11 can deadlock if a collection starts inside `sys._current_frames`.

    The collector is on only while the program runs, and then 3.11 gives us no frame's variables anyway.
    """
    return sys.version_info[:2] != (3, 11) or not gc.isenabled()


def frames() -> Iterator[FrameType]:
    """This thread's, then those of the exception that ended the program, then those of threads that still run."""
    yield from stack_from(sys._getframe())
    traceback = getattr(sys, "last_traceback", None)
    while traceback:
        yield traceback.tb_frame
        traceback = traceback.tb_next
    if not _may_ask_for_threads():
        return
    # No variable may hold this very frame. That cycle would keep the program's tensors alive until a collection.
    for stack in map(stack_from, sys._current_frames().values()):
        yield from stack


def _file_of(namespace: dict[str, Any]) -> str:
    """A script has lost its `__file__` by the time that it ends."""
    if "_oh" in namespace and "Out" in namespace:
        return NOTEBOOK
    is_script = namespace.get("__name__") == "__main__"
    return str(namespace.get("__file__") or (sys.argv[0] if is_script and sys.argv else ""))


def _globals(namespace: dict[str, Any], file: str) -> Iterator[Root]:
    for name, value in list(namespace.items()):
        is_alias = file == NOTEBOOK and _OTHER_NAME_OF_AN_OUTPUT.fullmatch(str(name))
        if name not in _IMPORT_SYSTEM and not is_alias:
            yield Root(value, str(name), file, module=str(namespace.get("__name__")))


def _locals(frame: FrameType, is_ending: bool) -> dict[str, object]:
    """Before Python 3.13, `f_locals` is a copy that keeps the variables alive for as long as the frame runs."""
    if is_ending or sys.version_info >= (3, 13):
        return {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)
    variables: dict[str, object] = {}
    if sys.version_info >= (3, 12):
        read = ctypes.PYFUNCTYPE(*[ctypes.py_object] * 3)(("PyFrame_GetVar", ctypes.pythonapi))
        for name in (*frame.f_code.co_varnames, *frame.f_code.co_cellvars):
            with suppress(NameError):
                variables[name] = read(frame, name)
    return variables


def roots_of(modules: Sequence[dict[str, Any]], stack: Sequence[FrameType], when: When) -> list[Root]:
    """Until the end, only the user's own code is looked at."""
    roots: list[Root] = []
    for namespace in modules:
        file = _file_of(namespace)
        if namespace.get("__package__") != __package__ and (when == "end" or is_users(file)):
            roots += _globals(namespace, file)
    for frame in stack:
        code, is_ending = frame.f_code, when == "end" or (when == "return" and frame is stack[0])
        if is_ending or is_users(code.co_filename):
            variables = _locals(frame, is_ending)
            roots += [Root(value, name, code.co_filename, code.co_name) for name, value in variables.items()]
    return roots
