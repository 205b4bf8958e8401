"""The view of a running job: each process's sites, with what has changed since the first glimpse."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..model.analysis import Holdings
from ..model.records import Device
from ..model.units import duration, size
from .paths import brief_path
from .pools import held_by
from .text import gpu_and_host, visible

Order = Literal["bytes", "rate"]


class ProcessState(NamedTuple):
    name: str
    devices: Sequence[Device]
    sites: Sequence[Holdings]


class Glimpse(NamedTuple):
    seconds: float
    processes: list[ProcessState]
    elsewhere: list[str]
    """The nodes whose ranks cannot be read from here."""


class _Row(NamedTuple):
    site: Holdings
    change: int


def _key(site: Holdings) -> object:
    return site.origin.source, site.origin.device, site.on_host


def _signed(amount: float) -> str:
    return f"{'+' if amount > 0 else ''}{size(round(amount))}" if amount else ""


def _cells(row: _Row, seconds: float) -> list[Text]:
    site, item = row.site, row.site.item
    what = f"{site.objects:,} x {site.origin.called}" + (" on the host" if site.on_host else "")
    what += f" on GPU {site.origin.device}" if site.origin.among_gpus and site.origin.device is not None else ""
    finding = "" if item is None else "growth" if item.trend == "abandoned" else "accumulation"
    holder = item and held_by(item)
    cells = [
        size(site.bytes),
        _signed(row.change),
        _signed(row.change * 3600 / seconds) if seconds else "",
        f"{what} at {brief_path(site.origin.path) or 'an unknown line'}",
        f"{finding}, held by {holder}" if holder else finding,
    ]
    return [Text(visible(cell), "red" if finding == "growth" else "") for cell in cells]


class View:
    def __init__(self, order: Order, most: int) -> None:
        self._order, self._most = order, most
        self._firsts: dict[str, tuple[float, dict[object, int]]] = {}

    def _process(self, process: ProcessState, now: float) -> Iterator[RenderableType]:
        since, before = self._firsts.setdefault(process.name, (now, {_key(s): s.bytes for s in process.sites}))
        on_host = sum(site.bytes for site in process.sites if site.on_host)
        held = gpu_and_host(sum(site.bytes for site in process.sites) - on_host, on_host)
        gpus = ", ".join(f"GPU {device.ordinal} ({device.name})" for device in process.devices)
        yield Text(visible(f"{process.name}, on {gpus}: {held} in use"), "bold")

        rows = [_Row(site, site.bytes - before.get(_key(site), 0)) for site in process.sites]
        rows.sort(key=lambda row: (row.change if self._order == "rate" else 0, row.site.bytes), reverse=True)
        table = Table(box=None, header_style="dim")
        for name in ("Live", f"In {duration(now - since)}" if now > since else "Change", "Per hour"):
            table.add_column(name, justify="right", no_wrap=True)
        for name in ("Site", "Finding"):
            table.add_column(name, overflow="fold")
        for row in rows[: self._most]:
            table.add_row(*_cells(row, now - since))
        yield table

    def render(self, glimpse: Glimpse) -> RenderableType:
        parts = [part for process in glimpse.processes for part in self._process(process, glimpse.seconds)]
        if glimpse.elsewhere:
            nodes = ", ".join(dict.fromkeys(glimpse.elsewhere))
            parts.append(Text(visible(f"Other ranks run on {nodes}, and can be watched only there")))
        return Group(*parts) if parts else Text("The program has not used the GPU yet")
