"""What an audit's page shows of each result: its sheets, their figures, and their flame graphs."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ..model.results import LOST, ItemClass, Outcome, PeakShare, ProcessResult, Result
from ..model.units import PAGE
from .text import Fold

MAX_FLAME_PATHS = 2000


class Sheet(NamedTuple):
    result: Result
    where: str
    """Its ranks, or its process."""
    outcome: Outcome


class Figure(NamedTuple):
    name: str
    bytes: int | None
    meaning: str


class Flame(NamedTuple):
    bytes: int
    steps: list[str]
    """From the outermost frame to the call."""
    library: list[str]
    """The frames in between, which are shown on request."""


def _of_process(group: Fold, process: ProcessResult) -> Sheet:
    whole = group.first
    items = [item for item in whole.items if item.process == process.name]
    is_blamed = any(item.blamed for item in items)
    is_innocent = any(item.blamed for item in whole.items) and not is_blamed
    result = replace(
        whole,
        items=items,
        gpu_uuid=", ".join(process.gpu_uuids),
        devices=[device for device in whole.devices if device.uuid in process.gpu_uuids],
        peak_bytes=process.peak_bytes,
        peak_paths=process.peak_paths,
        peak_roles=process.peak_roles,
        timeline=process.timeline,
        checks=[] if is_innocent else whole.checks,
        processes=[],
        measured_bytes=None,
        unexplained_bytes=None,
    )
    where = ", ".join(filter(None, (group.ranks, process.name)))
    return Sheet(result, where, Outcome.PASSED if is_innocent else whole.worst_outcome)


def sheets_of(group: Fold) -> list[Sheet]:
    """One for each process, where a rank has several, as under torchrun."""
    whole = Sheet(group.first, group.ranks, group.first.worst_outcome)
    return [_of_process(group, process) for process in group.first.processes] or [whole]


def figures_of(result: Result) -> list[Figure]:
    """Those that say something of this result. The lost bytes are the verdict's."""
    lost = [item for item in result.items if item.blamed or item.item_class in (ItemClass.LEAK, ItemClass.GROWTH)]
    on_host = sum(item.bytes for item in lost if item.space == "host")
    unexplained = result.unexplained_bytes if abs(result.unexplained_bytes or 0) > PAGE else 0
    figures = [
        Figure(
            "Leaks and growth on the GPU", sum(item.bytes for item in lost) - on_host, "never freed, or piled up unused"
        ),
        Figure("Leaks and growth on the host", on_host, "pinned, or inside CUDA's libraries"),
        Figure("Accumulates on the GPU", result.on_gpu(ItemClass.ACCUMULATION), "rises, but may be needed"),
        Figure("Peak", result.peak_bytes, "the most GPU memory live at once"),
        Figure("Unexplained", unexplained, "gone from the GPU, with no call to account for it"),
    ]
    reported = [Figure("Reported", result.reported_bytes, "by the tool's summary")] if result.tool else []
    return [*(figure for figure in figures if figure.bytes), *reported]


def _peak_flames(share: PeakShare, by_role: bool) -> Iterator[Flame]:
    gpu = [] if share.device is None else [f"GPU {share.device}"]
    steps = [*gpu, *([share.role or "other blocks"] if by_role else []), *reversed(share.path), share.call]
    yield from (Flame(size, steps, list(reversed(frames))) for size, frames in share.inside)
    if rest := share.bytes - sum(size for size, _ in share.inside):
        yield Flame(rest, list(dict.fromkeys(steps)) if not share.path else steps, [])


def flames_of(result: Result) -> dict[str, list[Flame]]:
    lost = (item for item in result.items if item.item_class in LOST and item.bytes > 0 and item.space != "host")
    flames = [Flame(item.bytes, [*reversed(item.path), item.call or item.api], []) for item in lost]
    peak = [flame for share in result.peak_paths for flame in _peak_flames(share, bool(result.peak_roles))]
    return {"lost": flames[:MAX_FLAME_PATHS], "peak": peak}
