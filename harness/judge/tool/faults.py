"""Whose fault a result shows. Results with the same fault are one bug, however many cases show it."""

import re
from collections.abc import Sequence

from ...model.analysis import Item
from ...model.results import LOST, TOOL_WRONG, Fault, FaultKind, Finding, ItemClass, Result
from ..ground_truth import GroundTruth
from ..memory.libraries import RUNTIME, library_named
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
_MAKES_SOMETHING = re.compile(
    "create|alloc|init|load|compile|plan|instantiate|register|link|add|open|import|export|capture|clone|retain|split"
    "|map|analy|generate",
    re.IGNORECASE,
)
"""In the name of a call that may hand the program something to destroy."""


def _vendors_fault(item: Item) -> Fault | None:
    """A call that hands out nothing leaves the program nothing to destroy."""
    origin = item.origin
    if item.cause == "cycle":
        return Fault("cycle", origin.called)
    if not item.grows or not origin.called or item.destroyer or _MAKES_SOMETHING.search(origin.called):
        return None
    if library_named(origin.library).is_nvidias and origin.call:
        return Fault("library-growth", origin.call)
    is_the_drivers = origin.library in (None, RUNTIME) and item.cause in ("host-growth", "unexplained-growth")
    return Fault("driver-growth", origin.called) if is_the_drivers else None


def vendors_loss(result: Result, truth: GroundTruth) -> tuple[Fault | None, list[Item]]:
    """What the driver or one of NVIDIA's libraries loses. Nothing of the program's own may grow beside it."""
    lost = {item: _vendors_fault(item) for item in truth.items if item.item_class in LOST}
    is_sound = not truth.problem and not truth.run.failure and not result.memory_errors
    if not is_sound or not lost or any(not fault and item.grows for item, fault in lost.items()):
        return None, []
    fault = next(filter(None, lost.values()), None)
    return fault, [item for item in lost if fault and lost[item] == fault]


def _skipped_its_exit_handlers(truth: GroundTruth) -> bool:
    captures = (process.capture for process in truth.processes)
    leakers = (capture for capture in captures if capture.holdings)
    return any(all(mark.name != "exit" for mark in capture.marks) for capture in leakers)


def _miss(item: Item, truth: GroundTruth) -> Fault:
    if item.cause in _MISSES:
        return Fault(_MISSES[item.cause])
    if any(part.holding.kind == "region" for part in truth.lost_parts):
        return Fault("arena")
    return Fault("abrupt-exit") if _skipped_its_exit_handlers(truth) else Fault("missed", item.origin.api)


def _blind_spot(items: Sequence[Item]) -> Fault:
    """Growth of host memory is only ever a side effect, where the GPU lost some too."""
    item = next((item for item in items if _BLIND_SPOTS.get(item.cause) != "host-growth"), items[0])
    return Fault(_BLIND_SPOTS.get(item.cause) or _BY_CLASS.get(item.item_class, "unexplained"))


def _failure(result: Result, truth: GroundTruth, answer: Answer) -> Fault:
    """A crash or a hang shows no cause, so those of programs that are alike are taken as one."""
    if answer.run.ending == "signalled":
        return Fault("tool-crash")
    is_python = any(site.python_stack for process in truth.processes for site in process.capture.sites)
    if answer.run.ending == "timeout":
        return Fault("hang", "Python programs" if is_python else result.case)
    return Fault("crash", "Python programs" if is_python else f"{result.case.partition('/')[0]}/*")


def fault_of(result: Result, overlooked: Sequence[Item], truth: GroundTruth, answer: Answer) -> Fault | None:
    if result.memory_errors:
        return None
    if result.tool_crashed:
        return _failure(result, truth, answer)
    if result.finding not in TOOL_WRONG and (vendors := vendors_loss(result, truth)[0]):
        return vendors
    if result.finding is not Finding.BLIND_SPOT and result.finding not in TOOL_WRONG:
        return None
    if result.tool_blind:
        return Fault("blind")
    if result.finding is Finding.FALSE_ALARM:
        return Fault("false-alarm", result.case)
    if not overlooked:
        return Fault("unexplained")
    return _blind_spot(overlooked) if result.finding is Finding.BLIND_SPOT else _miss(overlooked[0], truth)
