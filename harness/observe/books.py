"""Reads a finished process's scratch file into its book."""

import ctypes
import struct
from bisect import bisect_right
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import msgspec

from ..model.records import (
    BOOK_FORMAT,
    Account,
    Book,
    Burst,
    Checkpoint,
    Cycles,
    Device,
    Frame,
    Holder,
    Holding,
    Mark,
    Moment,
    Period,
    Pool,
    Room,
)
from ..model.units import PAGE
from .layout import CONSTANTS, STRUCTURES, names

_STATUSES, _CHUNKS, _MARKS, _DOUBTS = map(names, ("STATUS_", "CHUNK_", "MARK_", "DOUBT_"))
_ON_HOST, _PRICED, _UNLISTED = (CONSTANTS[name] for name in ("ON_HOST", "PRICED", "UNLISTED"))
_CHUNK_BYTES, _ENTRY_BYTES, _ACCOUNT_BYTES, _FRAME_BYTES = (
    ctypes.sizeof(STRUCTURES[name]) for name in ("chunk", "entry", "account", "frame")
)


_Alike = tuple[int, int, int, int, int]
"""An entry's account, bytes, device, traits and state."""


def _text(data: bytes | bytearray) -> str:
    return data.partition(b"\0")[0].decode(errors="surrogateescape")


def _moment(raw: Any) -> Moment:
    return Moment(raw.ns // 1000, raw.launches, raw.copies, raw.waits)


def _period(raw: Any) -> Period:
    low, kept, let_go = raw.low, raw.kept, raw.let_go
    return Period(
        _moment(raw.began), low.count, low.bytes, raw.high, kept.count, kept.bytes, let_go.count, let_go.bytes
    )


def _repeats(period: Period, earlier: Period) -> bool:
    same_levels = (period.low_count, period.high_count) == (earlier.low_count, earlier.high_count)
    return same_levels and not period.kept_count and not period.let_go_count


def _pool(raw: Any) -> Pool:
    counter, most_reserved = (None if figure < 0 else figure for figure in (raw.counter, raw.most_reserved))
    return Pool(_text(raw.name), _DOUBTS[raw.doubt], raw.held_bytes, raw.peak_bytes, counter, most_reserved)


def _carved(keys: dict[_Alike, list[int]], accounts: dict[int, Account]) -> Counter[_Alike]:
    """For each of the driver's blocks, the bytes of the live regions that lie in it."""
    regions = [alike for alike in keys if accounts[alike[0]].kind == "region"]
    arenas = (alike for alike in keys if accounts[alike[0]].kind in ("device", "managed", "pinned", "pooled"))
    blocks = sorted((address, alike) for alike in arenas for address in keys[alike]) if regions else []
    carved: Counter[_Alike] = Counter()
    for region in regions:
        for address in keys[region]:
            after = bisect_right(blocks, address, key=lambda block: block[0])
            start, arena = blocks[after - 1] if after else (0, None)
            if arena and address < start + arena[1]:
                carved[arena] += region[1]
    return carved


class _Reader:
    def __init__(self, data: bytearray, header: Any, book: Book) -> None:
        self._data, self._header, self._book = data, header, book
        self._modules: dict[int, str] = {}
        self._functions: dict[int, list[str]] = {}
        self._pools: dict[int, Any] = {}
        self._frames: dict[Frame, int] = {}
        self._known: dict[bytes, int] = {}
        self._accounts: dict[int, int] = {}

    def _at(self, name: str, position: int) -> Any:
        return STRUCTURES[name].from_buffer(self._data, position)

    def _array(self, name: str, position: int, count: int) -> Any:
        return (STRUCTURES[name] * count).from_buffer(self._data, position)

    def _chunks(self) -> dict[str, list[tuple[int, int]]]:
        chunks: dict[str, list[tuple[int, int]]] = defaultdict(list)
        at = CONSTANTS["FIRST_CHUNK"]
        while at < self._header.used:
            chunk = self._at("chunk", at)
            if chunk.size <= _CHUNK_BYTES or at + chunk.size > len(self._data):
                raise ValueError("a chunk runs past the end of the file")
            chunks[_CHUNKS[chunk.type]].append((at + _CHUNK_BYTES, at + chunk.size))
            at += chunk.size
        return chunks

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

    def _periods(self, raw: Any) -> list[Period]:
        """One that only repeats the one before it is left out."""
        count = ((raw.steps - 1) >> raw.shift) + 1 if raw.steps > 0 else 0
        periods: list[Period] = []
        for period in map(_period, self._array("period", raw.periods, min(count, CONSTANTS["MAX_PERIODS"]))):
            if not periods or not _repeats(period, periods[-1]):
                periods.append(period)
        return periods

    def _young_since(self, raw: Any) -> Moment | None:
        first_young = (raw.steps - 2 * raw.longest_life) >> raw.shift
        if not raw.longest_life or first_young <= 0:
            return None
        return _moment(self._array("period", raw.periods, first_young + 1)[first_young].began)

    def _account(self, at: int) -> None:
        raw = self._at("account", at)
        if not raw.ready:
            return
        python_at = at + _ACCOUNT_BYTES + raw.frame_count * _FRAME_BYTES
        label_at = python_at + raw.python_count * _FRAME_BYTES
        level = self._pools[raw.pool] if raw.pool else self._header
        at_peak = raw.at_peak if raw.peak_serial == level.peak_serial else raw.held
        kind: Any = _text(raw.kind)
        self._accounts[at] = len(self._book.accounts)
        self._book.accounts.append(
            Account(
                api=_text(raw.api),
                cause=_text(raw.cause),
                kind=kind,
                pool=_text(level.name) if raw.pool else "",
                on_host=bool(raw.traits & _ON_HOST),
                stack=self._stack(at + _ACCOUNT_BYTES, python_at),
                python_stack=self._stack(python_at, label_at),
                stackless=bool(raw.stackless),
                label=_text(self._data[label_at : label_at + raw.label_size]),
                made=raw.made,
                freed=raw.freed,
                smallest=raw.smallest,
                largest=raw.largest,
                periods=self._periods(raw),
                young_since=self._young_since(raw),
                release=Burst(raw.largest_burst, _moment(raw.largest_burst_at)) if raw.largest_burst else None,
                read=raw.read,
                peak_count=at_peak.count,
                peak_bytes=at_peak.bytes,
                booked=(raw.booked[0], raw.booked[1]),
                disturbed=raw.disturbed,
                local_bytes=raw.local_bytes,
                stack_bytes=raw.stack_bytes,
                heap_bytes=raw.heap_bytes,
            )
        )

    def _holding(self, alike: _Alike, addresses: list[int], carved: int) -> Holding:
        position, size, device, traits, state = alike
        index, priced = self._accounts[position], traits & _PRICED
        return Holding(
            account=index,
            kind=self._book.accounts[index].kind,
            bytes=0 if priced else size,
            count=len(addresses),
            device=device,
            on_host=bool(traits & _ON_HOST),
            torn_down=state == CONSTANTS["TORN_DOWN"],
            price=size if priced else 0,
            unpriced=bool(traits & CONSTANTS["PRICE_UNKNOWN"]),
            carved=carved,
            addresses=tuple(addresses) if self._header.ledger_only and not priced else (),
        )

    def _holdings(self, slabs: list[tuple[int, int]]) -> None:
        book = self._book
        keys: dict[_Alike, list[int]] = defaultdict(list)
        small_pages: set[tuple[int, int, int]] = set()
        plain = {position for position, index in self._accounts.items() if book.accounts[index].kind == "device"}
        for start, end in slabs:
            for entry in self._array("entry", start, (end - start) // _ENTRY_BYTES):
                if not entry.state or entry.traits & _UNLISTED:
                    continue
                keys[entry.account, entry.bytes, entry.device, entry.traits, entry.state].append(entry.key)
                if entry.account in plain and entry.bytes < PAGE:
                    small_pages.add((entry.context, entry.state, entry.key // PAGE))
                elif entry.account in plain:
                    book.page_bytes += -(-entry.bytes // PAGE) * PAGE
        book.page_bytes += len(small_pages) * PAGE
        carved = _carved(keys, {position: book.accounts[index] for position, index in self._accounts.items()})
        book.holdings = [self._holding(alike, keys[alike], carved[alike]) for alike in sorted(keys)]

    def _device(self, raw: Any) -> Device:
        uuid, name, driver = _text(raw.uuid), _text(raw.name), _text(raw.driver)
        return Device(raw.ordinal, uuid, name, raw.capability, raw.memory_bytes, driver, raw.cuda_version)

    def _cycles(self, raw: Any) -> Cycles:
        floors = raw.floors[: ((raw.cycles - 1) >> raw.shift) + 1]
        return Cycles(_text(raw.name), raw.cycles, ([f.total[0] for f in floors], [f.total[1] for f in floors]))

    def _checkpoint(self, raw: Any) -> Checkpoint:
        measured, running = (raw.total[0], raw.total[1]), self._accounts.get(raw.account)
        return Checkpoint(_moment(raw.at), measured, raw.ledger_bytes, raw.host_private, raw.host_data, running)

    def _mark(self, raw: Any) -> Mark:
        shares = (share for share in raw.largest if share.account in self._accounts)
        largest = tuple((self._accounts[share.account], share.held.count, share.held.bytes) for share in shares)
        room = Room(raw.process_bytes, raw.device_free, raw.device_total, raw.pool_held, raw.pool_reserved, largest)
        account = self._accounts.get(raw.account)
        return Mark(_MARKS[raw.type], _moment(raw.at), raw.bytes, account, None if account is None else room)

    def _holder(self, start: int, end: int) -> None:
        raw = self._at("holder", start)
        if raw.account in self._accounts:
            text = _text(self._data[start + ctypes.sizeof(raw) : end])
            self._book.accounts[self._accounts[raw.account]].holder = msgspec.json.decode(text, type=Holder)

    def read(self) -> None:
        book, chunks = self._book, self._chunks()
        self._modules = {start: _text(self._data[start:end]) for start, end in chunks["module"]}
        for start, end in chunks["function"]:
            self._functions[start] = self._data[start:end].decode(errors="replace").split("\0")[:2]
        self._pools = {start: self._at("pool", start) for start, _ in chunks["pool"]}
        book.pools = list(map(_pool, self._pools.values()))
        for start, _ in chunks["account"]:
            self._account(start)
        for start, end in chunks["holder"]:
            self._holder(start, end)
        book.frames = list(self._frames)
        self._holdings(chunks["entries"])
        book.devices = [self._device(self._at("device_record", start)) for start, _ in chunks["device"]]
        causes = (self._at("cause", start) for start, _ in chunks["cause"])
        book.cycles = [self._cycles(cause) for cause in causes if cause.cycles]
        book.marks = [self._mark(self._at("mark", start)) for start, _ in chunks["mark"]]
        for start, _ in chunks["checkpoints"]:
            timeline = self._at("checkpoints", start)
            book.checkpoints = [self._checkpoint(point) for point in timeline.points[: timeline.count]]


def _from_header(header: Any) -> Book:
    return Book(
        format=BOOK_FORMAT,
        pid=header.pid,
        program=_text(header.program),
        status=_STATUSES[header.status],
        python_unread=header.python_unread or None,
        worker=None if header.worker < 0 else header.worker,
        stopped=header.frozen == CONSTANTS["STOPPED"],
        started_microseconds=header.started_ns // 1000,
        contexts=header.contexts,
        peak_bytes=header.peak_bytes,
        accounts_full=bool(header.accounts_full),
        scratch_bytes=header.used,
        readings=header.readings,
        failed_readings=(header.failed[0], header.failed[1]),
        measured=(header.total[0], header.total[1]),
        shared=bool(header.shared),
        context_bytes=header.context_bytes if header.context_bytes > 0 else None,
        pool_reserved=header.pool_reserved,
        graph_reserved=header.graph_reserved,
        metered_ledger_bytes=header.ledger_bytes,
        torn_down_bytes=header.torn_down,
    )


def _end(header: Any, book: Book) -> Moment:
    """Its time is when leakcov stopped the process, or else the process's last sign of life."""
    signs = [point.at for point in book.checkpoints[-1:]]
    signs += [account.periods[-1].began for account in book.accounts if account.periods]
    times = [(header.frozen_ns - header.started_ns) // 1000, 0, *(sign.microseconds for sign in signs)]
    return Moment(max(times), header.launches, header.copies, header.waits)


def read_book(path: Path, header: Any) -> Book:
    """A program with a wild pointer can damage the file; its book then says `unreadable`."""
    unreadable = Book(format=BOOK_FORMAT, pid=header.pid if header else 0, program="", status="unreadable")
    if header is None:
        return unreadable
    try:
        book = _from_header(header)
        _Reader(bytearray(path.read_bytes()), header, book).read()
        book.end = _end(header, book)
    except (struct.error, LookupError, ValueError, OverflowError):
        return unreadable
    return book
