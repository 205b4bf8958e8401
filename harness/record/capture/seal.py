"""Turns scratch files into captures with symbols, on the node that has the binaries."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from ...model.places import AGENT
from ...model.records import CAPTURE_FORMAT, Capture, Frame, PassRecord
from ...model.secrets import masked_text, named_secrets
from ...store.files import write_json
from ...store.runs import RankFolder
from .endings import read_endings
from .journal import journal_paths, read_journal
from .reader import read_capture
from .scratch import headers
from .source_lines import add_source_lines

SYMBOL_SECONDS = 120

Symbols = dict[Frame, list[Frame]]

_OURS = re.compile(r"/lib(leakcov[\w-]*|cuda)\.so[^/]*$")
_OUR_PYTHON = re.compile(rf"(^{re.escape(str(AGENT))}|/leakcov(-\w+)?/agent)/\w+\.py$")
# Nothing is learnt from the names in these, and some take seconds to load.
_OPAQUE = re.compile(
    r"/(python[\d.]*|lib(python[\d.]*|torch\w*|c10\w*|c|pthread|stdc\+\+|LLVM)\.so[^/]*|ld-[^/]*)$"
    r"|-packages/(jaxlib|jax_plugins)/"
)
_BUILD_FOLDER = re.compile(r"^.*/leakcov-\w{8}/")
_PLACE = re.compile(r"(.*):(\d+)(?: \(discriminator \d+\))?")


def _run(command: list[str], lines: Sequence[str]) -> list[str]:
    try:
        done = subprocess.run(
            command,
            input="\n".join(lines) + "\n",
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SYMBOL_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.splitlines()


def _symbolize(module: str, offsets: list[int]) -> Symbols:
    """Each address gives its inlined frames too. A return address lies just after its call."""
    lines = _run(["addr2line", "-afiC", "-e", module], [hex(offset - 1) for offset in offsets])
    found: Symbols = {}
    at, offset = 0, 0
    while at + 1 < len(lines):
        if re.fullmatch(r"0x[0-9a-f]+", lines[at]):
            offset = int(lines[at], 16) + 1
            at += 1
            continue
        place = _PLACE.fullmatch(lines[at + 1])
        file, line = (place[1], int(place[2])) if place and int(place[2]) else ("", 0)
        frame = Frame(module, offset, lines[at].replace("??", "")[:400], _BUILD_FOLDER.sub("", file), line)
        found.setdefault(Frame(module, offset), []).append(frame)
        at += 2
    return _with_right_files(module, found)


def _with_right_files(module: str, found: Symbols) -> Symbols:
    innermost = {frame.offset - 1: inlined[0].file for frame, inlined in found.items() if inlined[0].file}
    if not innermost:
        return found
    from .line_tables import right_files

    for address, file in right_files(module, innermost).items():
        inlined = found[Frame(module, address + 1)]
        inlined[0] = replace(inlined[0], file=_BUILD_FOLDER.sub("", file))
    return found


def _is_ours(frame: Frame) -> bool:
    return bool(_OURS.search(frame.module) or _OUR_PYTHON.search(frame.file))


def add_symbols(capture: Capture, symbols: Symbols) -> None:
    """`symbols` has the frames that have been looked up before, and gains the others."""
    by_module: dict[str, list[int]] = {}
    for frame in capture.frames:
        is_wanted = frame.module and not _OURS.search(frame.module) and not _OPAQUE.search(frame.module)
        if is_wanted and frame not in symbols:
            by_module.setdefault(frame.module, []).append(frame.offset)
    with ThreadPoolExecutor(4) as pool:
        for module, found in zip(by_module, pool.map(_symbolize, by_module, by_module.values()), strict=True):
            symbols |= found
            capture.unnamed += [] if found else [module]
    table: dict[Frame, int] = {}
    expanded = [
        [] if _is_ours(frame) else [table.setdefault(f, len(table)) for f in symbols.get(frame, [frame])]
        for frame in capture.frames
    ]
    for site in capture.sites:
        site.stack = [new for old in site.stack for new in expanded[old]]
        site.python_stack = [new for old in site.python_stack for new in expanded[old]]
    capture.frames = list(table)


def _demangle_kernels(capture: Capture) -> None:
    sites = [site for site in capture.sites if re.fullmatch(r"_Z\w+", site.label, re.ASCII)]
    names = _run(["c++filt"], [site.label for site in sites]) if sites else []
    for site, name in zip(sites, names, strict=False):
        site.label = name[:400]


def _mask_names(capture: Capture) -> Capture:
    """The program chooses the names of its tests, ranges and labels."""
    masked = cache(partial(masked_text, secrets=named_secrets(os.environ)))
    for scope in capture.scopes:
        scope.name = masked(scope.name)
    for site in capture.sites:
        site.label, site.range = masked(site.label), masked(site.range)
        site.kept_in = [(masked(name), size) for name, size in site.kept_in]
    return capture


def seal(folder: Path, symbols: Symbols | None = None) -> Iterator[Capture]:
    """One capture for each process that started the driver, in the order in which they did.

    Then one for each test runner that did not. `symbols` spares a caller that comes again a second look-up.
    """
    journals = {pid: read_journal(path) for pid, path in journal_paths(folder).items()}
    for path, header in sorted(headers(folder), key=lambda found: found[1].started_ns if found[1] else 0):
        journal = journals.pop(header.pid, None) if header else None
        capture = read_capture(path, header, journal.scopes if journal else {})
        capture.runner = journal.runner if journal else None
        add_symbols(capture, {} if symbols is None else symbols)
        add_source_lines(capture, folder)
        _demangle_kernels(capture)
        yield _mask_names(capture)
    for pid, (runner, scopes) in sorted(journals.items()):
        if scopes:
            capture = Capture(format=CAPTURE_FORMAT, pid=pid, program="", status="attached", runner=runner)
            yield _mask_names(replace(capture, scopes=list(scopes.values())))


def seal_into(rank: RankFolder, scratch: Path, program_pid: int | None) -> int:
    """Returns how many captures it wrote."""
    count, statuses = 0, read_endings(scratch)
    for count, capture in enumerate(seal(scratch), start=1):
        capture.is_child = capture.pid != program_pid
        capture.exit_status = statuses.get(capture.pid, capture.exit_status)
        capture.vanished = capture.exit_status is None and not capture.stopped
        write_json(rank.process(count - 1), capture)
    return count


def scratch_in_reach(rank: RankFolder, record: PassRecord) -> Path | None:
    """In the run folder, which may have moved, or on this very node."""
    on_this_node = [Path(record.running.scratch)] if record.running and record.host == socket.gethostname() else []
    return next(filter(Path.is_dir, (rank.scratch, *on_this_node)), None)


def seal_late(rank: RankFolder, record: PassRecord, target: RankFolder) -> None:
    """Does what a wrapper could not, because it was killed or its disk was full."""
    if scratch := scratch_in_reach(rank, record):
        record = RankFolder(scratch).unsealed() or record
        ending = "killed" if record.ending == "running" else record.ending
        captures = seal_into(target, scratch, record.running.pid if record.running else None)
        write_json(target.record, replace(record, ending=ending, running=None, processes=captures))
        if target == rank:
            shutil.rmtree(scratch, ignore_errors=True)
