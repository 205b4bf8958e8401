"""Why a tool went wrong. Results with the same fault are one bug, however many cases show it."""

from collections.abc import Sequence

from ...model.results import TOOL_WRONG, Fault, FaultKind, Finding, ItemClass, Result
from ...model.statements import Line
from ..truth import Truth
from .answers import Answer

_MISSES: dict[str, FaultKind] = {
    "array": "array-size",
    "mipmap": "array-size",
    "vmm": "vmm",
    "region": "arena",
    "hidden": "arena",
}
_BLIND_SPOTS: dict[str, FaultKind] = {
    "tensor": "inside-pool",
    "acc-mapping": "inside-pool",
    "omp-mapping": "inside-pool",
    "region": "inside-pool",
    "cycle": "cycle",
    "local-memory": "reserve",
    "device-heap": "reserve",
    "exported": "shared",
    "imported": "shared",
    "ipc": "shared",
    "host-growth": "host-growth",
    "host-heap": "host-growth",
    "private-pool": "inside-pool",
}
_BY_CLASS: dict[ItemClass, FaultKind] = {
    ItemClass.HANDLE: "handles",
    ItemClass.RETAINED: "cache",
    ItemClass.GROWTH: "growth",
    ItemClass.ACCUMULATION: "growth",
}


def _skipped_its_exit_handlers(truth: Truth) -> bool:
    """A book of the first release has neither a peak nor marks, and cannot tell."""
    books = (process.book for process in truth.processes)
    leakers = (book for book in books if book.holdings and book.peak_bytes is not None)
    return any(all(mark.name != "exit" for mark in book.marks) for book in leakers)


def _miss(line: Line, truth: Truth) -> Fault:
    if line.cause in _MISSES:
        return Fault(_MISSES[line.cause])
    if any(part.holding.kind == "region" for part in truth.lost_parts):
        return Fault("arena")
    return Fault("abrupt-exit") if _skipped_its_exit_handlers(truth) else Fault("missed", line.origin.api)


def _blind_spot(lines: Sequence[Line]) -> Fault:
    """Growth of host memory is only ever a side effect, where the GPU lost some too."""
    line = next((line for line in lines if _BLIND_SPOTS.get(line.cause) != "host-growth"), lines[0])
    return Fault(_BLIND_SPOTS.get(line.cause) or _BY_CLASS.get(line.item_class, "unexplained"))


def _failure(result: Result, truth: Truth, answer: Answer) -> Fault:
    """A crash or a hang shows no cause, so those of programs that are alike are taken as one."""
    if answer.run.ending == "signalled":
        return Fault("tool-crash")
    is_python = any(account.python_stack for process in truth.processes for account in process.book.accounts)
    if answer.run.ending == "timeout":
        return Fault("hang", "Python programs" if is_python else result.case)
    return Fault("crash", "Python programs" if is_python else f"{result.case.partition('/')[0]}/*")


def fault_of(result: Result, overlooked: Sequence[Line], truth: Truth, answer: Answer) -> Fault | None:
    if result.tool_crashed:
        return _failure(result, truth, answer)
    if result.finding is not Finding.BLIND_SPOT and result.finding not in TOOL_WRONG:
        return None
    if result.tool_blind:
        return Fault("blind")
    if result.finding is Finding.FALSE_ALARM:
        return Fault("false-alarm", result.case)
    if not overlooked:
        return Fault("unexplained")
    return _blind_spot(overlooked) if result.finding is Finding.BLIND_SPOT else _miss(overlooked[0], truth)
