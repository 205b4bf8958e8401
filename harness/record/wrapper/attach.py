"""Puts the probe into a program's processes, and notices any that it does not reach."""

import os
import shutil
import socket
import stat
import tempfile
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ...model.machine import glibc_version
from ...model.places import AGENT, BYPASS_DETECTOR, REDIRECTOR, STAND_IN
from ..capture import scratch
from ..launching.ranks import Place, place_from
from .order import Order

_TROUBLES = {
    "bypassed": "{} used the GPU without the probe: it dropped LD_AUDIT, or loaded the driver under another name",
    "no-scratch": "{} could not make the probe's scratch file: it changed user or mounts, or TMPDIR is gone or full",
    "lost": "the probe's scratch file of {} was deleted; set TMPDIR to a folder that is left alone",
}
_LAUNCHERS = {"srun", "jsrun", "aprun", "flux"}


def _joined(separator: str, *entries: object) -> str:
    return separator.join(str(entry) for entry in entries if entry)


def _for_pools(probe: Path, inherited: Mapping[str, str], under_tool: bool) -> dict[str, str]:
    """Kokkos and NVTX take one tool each, so there the user's own, or the checker, comes before ours."""
    detector = probe / BYPASS_DETECTOR
    environment = {
        "ACC_PROFLIB": _joined(";", inherited.get("ACC_PROFLIB"), detector),
        "OMP_TOOL_LIBRARIES": _joined(":", inherited.get("OMP_TOOL_LIBRARIES"), detector),
    }
    if "KOKKOS_TOOLS_LIBS" not in inherited and "KOKKOS_PROFILE_LIBRARY" not in inherited:
        environment["KOKKOS_TOOLS_LIBS"] = str(detector)
    if not under_tool:
        inside = probe / AGENT.name if (probe / AGENT.name).is_dir() else AGENT
        environment["LEAKCOV_AGENT"] = str(inside / "boot.py")
        environment["NVTX_INJECTION64_PATH"] = inherited.get("NVTX_INJECTION64_PATH") or str(detector)
    return environment


def needs_binding_now(machine: str, glibc: tuple[int, ...]) -> bool:
    """Beside an auditor, such a loader spoils the arguments and results of each call that is bound lazily."""
    return machine == "aarch64" and glibc < (2, 35)


def probe_environment(order: Order, probe: Path, folder: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    """The user's own auditors, profiling libraries and injection are kept."""
    environment = {
        "LD_AUDIT": _joined(":", probe / REDIRECTOR, inherited.get("LD_AUDIT")),
        "LEAKCOV_PROBE": str(probe / STAND_IN),
        "LEAKCOV_SCRATCH": str(folder),
        **_for_pools(probe, inherited, under_tool=order.tool is not None),
    }
    if needs_binding_now(os.uname().machine, glibc_version()):
        environment["LD_BIND_NOW"] = inherited.get("LD_BIND_NOW") or "1"
    if order.tool:
        environment["LEAKCOV_UNMETERED"] = "1"
    elif not any(name.startswith("NV_NSIGHT_INJECTION") for name in inherited):  # Nsight Compute refuses it
        environment["CUDA_INJECTION64_PATH"] = inherited.get("CUDA_INJECTION64_PATH") or str(probe / BYPASS_DETECTOR)
    return environment | ({"LEAKCOV_SKIP": ",".join(order.skip_hooks)} if order.skip_hooks else {})


def reachable(probe: Path) -> Path:
    """The probe's folder, or a copy where the loader could not use that.

    LD_AUDIT cannot name a path with a colon in it. And a child of root may become any user.
    """
    is_public = all(folder.stat().st_mode & stat.S_IXOTH for folder in (probe, *probe.parents, *AGENT.parents))
    if ":" not in str(probe) and (os.geteuid() != 0 or is_public):
        return probe
    usable = (base for base in ("/var/tmp", "/tmp") if os.access(base, os.W_OK))
    base = next((base for base in usable if not os.statvfs(base).f_flag & os.ST_NOEXEC), None)
    try:
        copy = Path(tempfile.mkdtemp(prefix="leakcov-", dir=base))
        for name in (STAND_IN, REDIRECTOR, BYPASS_DETECTOR):
            shutil.copyfile(probe / name, copy / name).chmod(0o755)
        shutil.copytree(AGENT, copy / AGENT.name)
        copy.chmod(0o755)
    except OSError:
        return probe
    return copy


def _process(pid: object, program: str) -> str:
    return f"process {pid} ({Path(program).name})"


class Beacon:
    """Hears from each process that starts the driver. An abstract socket needs no file, so no permission."""

    def __init__(self) -> None:
        self.name = f"leakcov-{uuid.uuid4().hex}"
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.bind(f"\0{self.name}")
        self._recording: list[tuple[str, str]] = []

    def close(self) -> None:
        self._socket.close()

    def troubles(self) -> Iterator[str]:
        """What has been heard since the last call."""
        with suppress(BlockingIOError):
            while True:
                word, pid, program, *_ = [*os.fsdecode(self._socket.recv(512)).split(" ", 2), "", ""]
                if word == "recording":
                    self._recording.append((pid, program))
                elif word in _TROUBLES:
                    yield _TROUBLES[word].format(_process(pid, program))

    def lost_files(self, folder: Path) -> Iterator[str]:
        files = Counter(str(header.pid) for _, header in scratch.headers(folder) if header)
        for pid, program in self._recording:
            files[pid] -= 1
            if files[pid] < 0:
                yield _TROUBLES["lost"].format(_process(pid, program))


def _missing_ranks(folder: Path, own: Place | None) -> str | None:
    """Whatever the launcher, its ranks' own variables say how many there are. A program may launch several times."""
    notes = (note.name.removeprefix("rank-").split(",") for note in folder.glob("rank-*"))
    places = (place_from(dict(word.split("=", 1) for word in words if "=" in word)) for words in notes)
    launches: dict[tuple[str, int | None], set[int]] = defaultdict(set)
    for place in filter(None, places):
        if own is None or place.rank != own.rank or place.world_size not in (own.world_size, None):
            launches[place.launcher, place.world_size].add(place.rank)
    for (launcher, size), ranks in launches.items():
        if size is None:
            return f"{launcher} does not say how many ranks it started, so some may have gone unseen"
        if len(ranks) < size:
            return f"only {len(ranks)} of the job's {size} ranks were seen"
    return None


def went_elsewhere(folder: Path, is_one_of_several: bool) -> Iterator[str]:
    """From the notes that loader/elsewhere.c leaves. A rank's peers on other nodes have wrappers of their own."""
    advice = "name the launcher right after `--` or with --launcher, or put `leakcov audit --pass` after it"
    names = {note.name.removeprefix("elsewhere-") for note in folder.glob("elsewhere-*")}
    if launchers := sorted(names & _LAUNCHERS):
        yield f"the program started ranks through {launchers[0]}, where they may have gone unseen; {advice}"
    elif senders := sorted(names - {"peers"}):
        yield f"the program sent work away through {senders[0]}, where it went unseen; audit that work where it runs"
    elif names and not is_one_of_several:
        yield f"the job has ranks on other nodes, which went unseen; {advice}"
    elif missing := _missing_ranks(folder, place_from(os.environ)):
        yield f"{missing}; {advice}"
