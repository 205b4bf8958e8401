"""Reads a process's scratch file into its capture."""

import ctypes
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from ...model.records import (
    CAPTURE_FORMAT,
    LEVELS,
    Capture,
    Checkpoint,
    Cycles,
    Device,
    Frame,
    High,
    Holder,
    Mark,
    Moment,
    Pool,
    Room,
    Scope,
    Site,
)
from .chunks import Chunks, text
from .cohorts import cohorts_of
from .holdings import Gatherer, is_live, named_in
from .layout import CONSTANTS, STRUCTURES, names
from .scopes import fill_scopes, kept_by_range, read_ranges

_STATUSES, _MARKS, _WARNINGS = map(names, ("STATUS_", "MARK_", "WARNING_"))
_ON_HOST, _WHOLE_PROCESS = CONSTANTS["ON_HOST"], CONSTANTS["WHOLE_PROCESS"]
_SITE_BYTES, _FRAME_BYTES = (ctypes.sizeof(STRUCTURES[name]) for name in ("site", "frame"))
_TICK_MICROSECONDS = (1 << CONSTANTS["LEVEL_TICK_BITS"]) // 1000


def _moment(raw: Any) -> Moment:
    return Moment(raw.ns // 1000, raw.launches, raw.copies, raw.waits, raw.allocations)


def _peak_time(level: Any, header: Any) -> int | None:
    return max(level.peak_ns - header.started_ns, 0) // 1000 if level.peak_ns else None


def _pool(raw: Any, header: Any) -> Pool:
    counter, most_reserved = (None if figure < 0 else figure for figure in (raw.counter, raw.most_reserved))
    levels = raw.held_bytes, raw.peak_bytes, counter, most_reserved
    return Pool(
        text(raw.name), _WARNINGS[raw.warning], *levels, _peak_time(raw, header), raw.other_streams, bool(raw.sees_host)
    )


class _Reader:
    def __init__(self, chunks: Chunks, header: Any, capture: Capture) -> None:
        self._chunks, self._data, self._header, self._capture = chunks, chunks.data, header, capture
        self._at, self._array = chunks.at, chunks.array
        self._ranges = read_ranges(chunks)
        self._modules: dict[int, str] = {}
        self._functions: dict[int, list[str]] = {}
        self._pools: dict[int, Any] = {}
        self._frames: dict[Frame, int] = {}
        self._known: dict[bytes, int] = {}
        self._sites: dict[int, int] = {}

    def _frame(self, packed: bytes) -> int:
        raw = STRUCTURES["frame"].from_buffer_copy(packed)
        if raw.module in self._functions:
            file, name = self._functions[raw.module]
            frame = Frame("", 0, name, file, max(raw.offset, 0))
        else:
            frame = Frame(self._modules.get(raw.module, ""), raw.offset)
        self._known[packed] = self._frames.setdefault(frame, len(self._frames))
        return self._known[packed]

    def _stack(self, start: int, end: int) -> list[int]:
        frames = struct.iter_unpack(f"{_FRAME_BYTES}s", self._data[start:end])
        return [self._known[packed] if packed in self._known else self._frame(packed) for (packed,) in frames]

    def _highs(self, raw: Any) -> list[High]:
        count = min(((raw.rises - 1) >> raw.high_shift) + 1, CONSTANTS["MAX_HIGHS"]) if raw.highs else 0
        return [High(_moment(high.at), high.bytes) for high in self._array("high", raw.highs, count)]

    def _levels(self, raw: Any) -> list[tuple[int, int]]:
        """After its last sample, it held what it holds now."""
        if not raw.levels and not raw.held.bytes:
            return []
        step, count = _TICK_MICROSECONDS << raw.level_shift, min(raw.level_count, CONSTANTS["MAX_LEVELS"])
        self._capture.level_microseconds = max(self._capture.level_microseconds, step)
        sampled = struct.unpack_from(f"{count}q", self._data, raw.levels) if raw.levels else [0] * count
        pairs = enumerate(pairwise([0, *sampled, raw.held.bytes]), start=1)
        return [(number * step, level) for number, (before, level) in pairs if level != before]

    def _site(self, at: int) -> None:
        raw = self._at("site", at)
        kind: Any = text(raw.kind)
        if not raw.ready or (kind in LEVELS and not raw.highs):
            return
        python_at = at + _SITE_BYTES + raw.frame_count * _FRAME_BYTES
        label_at = python_at + raw.python_count * _FRAME_BYTES
        level = self._pools[raw.pool] if raw.pool else self._header
        at_peak = raw.at_peak if raw.peak_serial == level.peak_serial else raw.held
        self._sites[at] = len(self._capture.sites)
        self._capture.sites.append(
            Site(
                api=text(raw.api),
                cause=text(raw.cause),
                kind=kind,
                pool=text(level.name) if raw.pool else "",
                on_host=bool(raw.traits & _ON_HOST),
                device=None if raw.device < 0 else raw.device,
                captured=bool(raw.traits & CONSTANTS["CAPTURED"]),
                stack=self._stack(at + _SITE_BYTES, python_at),
                python_stack=self._stack(python_at, label_at),
                stackless=bool(raw.stackless),
                label=text(self._data[label_at : label_at + raw.label_size]),
                allocated=raw.allocated,
                freed=raw.freed,
                smallest=raw.smallest,
                largest=raw.largest,
                steps=raw.steps,
                outgrown=raw.outgrown,
                first=_moment(raw.first),
                last=_moment(raw.last),
                most_at_once=raw.most.count,
                most_bytes=raw.most.bytes,
                longest_life=raw.longest_life,
                highs=self._highs(raw),
                peak_count=at_peak.count,
                peak_bytes=at_peak.bytes,
                idle_at_peak=raw.idle_bytes if raw.idle_serial == level.peak_serial else 0,
                charged=(raw.charged[0], raw.charged[1]),
                disturbed=raw.disturbed,
                bad_frees=raw.bad_frees,
                local_bytes=raw.local_bytes,
                stack_bytes=raw.stack_bytes,
                heap_bytes=raw.heap_bytes,
                handed_over=bool(raw.handed_over),
                range=self._ranges[raw.range].name if raw.range else "",
                levels=self._levels(raw),
            )
        )

    def _device(self, raw: Any) -> Device:
        return Device(
            ordinal=raw.ordinal,
            uuid=text(raw.uuid),
            name=text(raw.name),
            capability=raw.capability,
            memory_bytes=raw.memory_bytes,
            driver=text(raw.driver),
            cuda_version=raw.cuda_version,
            integrated=bool(raw.integrated),
            context_bytes=raw.context_bytes or None,
            peak_bytes=self._header.devices[raw.ordinal].peak_bytes,
            measured=(raw.total[0], raw.total[1]),
        )

    def _cycles(self, raw: Any) -> Cycles:
        floors = raw.floors[: ((raw.cycles - 1) >> raw.shift) + 1]
        return Cycles(text(raw.name), raw.cycles, ([f.total[0] for f in floors], [f.total[1] for f in floors]))

    def _checkpoint(self, raw: Any) -> Checkpoint:
        measured, running = (raw.total[0], raw.total[1]), self._sites.get(raw.site)
        return Checkpoint(_moment(raw.at), measured, raw.live_bytes, raw.host_private, raw.host_data, running)

    def _mark(self, raw: Any) -> Mark:
        shares = (share for share in raw.largest if share.site in self._sites)
        largest = tuple((self._sites[share.site], share.held.count, share.held.bytes) for share in shares)
        room = Room(raw.process_bytes, raw.device_free, raw.device_total, raw.pool_held, raw.pool_reserved, largest)
        site = self._sites.get(raw.site)
        return Mark(_MARKS[raw.type], _moment(raw.at), raw.bytes, site, None if site is None else room)

    def _holder(self, start: int, end: int) -> Holder:
        return msgspec.json.decode(text(self._data[start + ctypes.sizeof(STRUCTURES["holder"]) : end]), type=Holder)

    def _holders(self) -> dict[int, list[tuple[int, Holder]]]:
        """By the position of the scope at whose end they were found. 0 is the program's end."""
        holders: dict[int, list[tuple[int, Holder]]] = defaultdict(list)
        for start, end in self._chunks.spans["holder"]:
            raw = self._at("holder", start)
            if raw.site == _WHOLE_PROCESS:
                self._capture.running_sum = self._holder(start, end)
            elif raw.site in self._sites:
                holders[raw.scope].append((self._sites[raw.site], self._holder(start, end)))
        return holders

    def read_sites(
        self, positions: Iterable[int], entries: Callable[[], Iterable[Any]], scopes: Mapping[int, Scope]
    ) -> None:
        """`entries` is called for each walk, since a list of millions would take more memory than the file."""
        capture, spans = self._capture, self._chunks.spans
        self._modules = {start: text(self._data[start:end]) for start, end in spans["module"]}
        for start, end in spans["function"]:
            self._functions[start] = self._data[start:end].decode(errors="replace").split("\0")[:2]
        self._pools = self._chunks.each("pool")
        capture.pools = [_pool(raw, self._header) for raw in self._pools.values()]
        for position in positions:
            self._site(position)
        capture.frames = list(self._frames)

        gatherer, holders = Gatherer(capture.sites, self._sites, self._header.unmetered), self._holders()

        def live() -> Iterable[Any]:
            return filter(is_live, entries())

        capture.holdings, capture.page_bytes = gatherer.holdings(live()), gatherer.page_bytes(live())
        for index, holder in holders[0]:
            if holder.container or not capture.sites[index].holder:  # a search that names none undoes no earlier one
                capture.sites[index].holder = holder
        for position, kept in kept_by_range(live(), self._ranges).items():
            capture.sites[self._sites[position]].kept_in = kept
        fill_scopes(scopes, self._chunks, entries(), gatherer, holders)
        capture.scopes = [*scopes.values(), *self._ranges.values()]

    def _is_idle_since_peak(self, entry: Any) -> bool:
        """The probe has counted the blocks that were released."""
        level = self._pools.get(self._at("site", entry.site).pool, self._header)
        is_block = entry.traits & CONSTANTS["IN_PEAK"] and not entry.traits & CONSTANTS["PRICED"]
        return bool(is_block and entry.used >= 0 and max(entry.used, self._header.unseen_use) < level.peak_allocations)

    def read_cohorts(self) -> None:
        held: dict[int, list[Any]] = defaultdict(list)
        for entry in self._chunks.entries():
            site = self._capture.sites[self._sites[entry.site]]
            if is_live(entry) or entry.freed == site.allocated:
                held[entry.site].append(entry)
            if entry.state == CONSTANTS["LIVE"] and self._is_idle_since_peak(entry):
                site.idle_at_peak += entry.bytes
        for position, entries in held.items():
            site = self._capture.sites[self._sites[position]]
            site.cohorts = cohorts_of(entries, site, self._header)

    def read_meters(self) -> None:
        capture, each = self._capture, self._chunks.each
        capture.devices = list(map(self._device, each("device_record", "device").values()))
        capture.cycles = [self._cycles(cause) for cause in each("cause").values() if cause.cycles]
        capture.marks = list(map(self._mark, each("mark").values()))
        for timeline in each("checkpoints").values():
            capture.checkpoints = [self._checkpoint(point) for point in timeline.points[: timeline.count]]


def _from_header(header: Any) -> Capture:
    return Capture(
        format=CAPTURE_FORMAT,
        pid=header.pid,
        program=text(header.program),
        status=_STATUSES[header.status],
        python_unread=header.python_unread or None,
        worker=None if header.worker < 0 else header.worker,
        parent=header.parent,
        stopped=bool(header.frozen),
        exit_status=header.exit_status if header.exiting else None,
        started_microseconds=header.started_ns // 1000,
        contexts=header.contexts,
        unfinished_captures=header.unfinished_captures,
        peak_bytes=header.peak_bytes,
        peak_microseconds=_peak_time(header, header),
        sites_full=bool(header.sites_full),
        scratch_bytes=header.used,
        readings=header.readings,
        failed_readings=(header.failed[0], header.failed[1]),
        measured=(header.total[0], header.total[1]),
        shared=bool(header.shared),
        context_bytes=header.context_bytes if header.context_bytes > 0 else None,
        pool_reserved=header.pool_reserved,
        graph_reserved=header.graph_reserved,
        metered_live_bytes=header.live_bytes,
        torn_down_bytes=header.torn_down,
    )


def _end(header: Any, capture: Capture) -> Moment:
    """Its time is when leakcov stopped the process, or else the process's last sign of life."""
    signs = [point.at for point in capture.checkpoints[-1:]]
    signs += [site.last for site in capture.sites]
    times = [(header.frozen_ns - header.started_ns) // 1000, 0, *(sign.microseconds for sign in signs)]
    return Moment(max(times), header.launches, header.copies, header.waits, header.allocations)


def read_capture(path: Path, header: Any, scopes: Mapping[int, Scope]) -> Capture:
    """`scopes` come from its journal. A wild pointer can damage the file; the capture then says `unreadable`."""
    unreadable = Capture(format=CAPTURE_FORMAT, pid=header.pid if header else 0, program="", status="unreadable")
    if header is None:
        return unreadable
    try:
        capture = _from_header(header)
        chunks = Chunks(bytearray(path.read_bytes()), header.used)
        reader = _Reader(chunks, header, capture)
        reader.read_sites((start for start, _ in chunks.spans["site"]), chunks.entries, scopes)
        reader.read_meters()
        if not header.unmetered:
            reader.read_cohorts()
        capture.end = _end(header, capture)
    except (struct.error, LookupError, ValueError, OverflowError):
        return unreadable
    return capture


def read_one_scope(path: Path, header: Any, line: int, scope: Scope) -> Capture:
    """A running process's capture, with only the sites that the scope at this line of its journal holds."""
    capture, chunks = _from_header(header), Chunks(bytearray(path.read_bytes()), header.used)
    positions = {position for position, raw in chunks.each("scope").items() if raw.line == line}
    entries = [entry for entry in chunks.entries() if entry.scope in positions]
    sites = sorted({named_in(entry) for entry in entries} | {entry.site for entry in entries})
    _Reader(chunks, header, capture).read_sites(sites, lambda: entries, {line: scope})
    return capture
