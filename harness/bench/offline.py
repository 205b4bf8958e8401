"""How merging and parsing scale. The inputs are the recording's own records, copied many times."""

import os
import shutil
from pathlib import Path

from msgspec.structs import replace

from ..model import places
from ..model.cases import CANARY
from ..model.errors import Exit, LeakcovError
from ..model.manifest import PROBE, Job, Manifest
from ..model.units import MIB
from ..report.markdown import table
from ..store.archive import opened
from ..store.files import write_json
from ..store.merge import read_run
from ..store.runs import RunFolder
from .request import BenchRequest
from .timing import leakcov, timed

CASE, RECORDED_RANKS, NODES = "mpi/every-rank", 4, 8


def _recorded_job(manifest: Manifest) -> Job:
    return next(job for job in manifest.jobs if (job.id, job.world_size) == (CASE, RECORDED_RANKS))


def replicate(source: RunFolder, work: Path, world_size: int) -> list[Path]:
    """One folder for each node of a job that never ran, with a recorded rank's files in each rank's place."""
    manifest = read_run(source)
    manifest = replace(manifest, tools=manifest.tools_of(_recorded_job(manifest))[:1])
    small, canary = _recorded_job(manifest), next(job for job in manifest.jobs if job.id == CANARY)
    large = replace(small, world_size=world_size, preflight=[])
    nodes = [RunFolder(work / f"node-{number}") for number in range(NODES)]
    for node in nodes:
        node.write_manifest(replace(manifest, jobs=[replace(canary, reported=False), large]))
    shutil.copytree(source.records / CANARY, nodes[0].records / CANARY)
    for name in (PROBE, manifest.tools[0].key):
        for rank in range(world_size):
            old, new = (
                source.rank(small, name, rank % RECORDED_RANKS),
                nodes[rank * NODES // world_size].rank(large, name, rank),
            )
            shutil.copytree(old.path, new.path)
            if record := old.read():
                write_json(new.record, replace(record, rank=rank, world_size=world_size))
    return [node.path for node in nodes]


def merge(_: BenchRequest, work: Path) -> str:
    rows = []
    with opened(places.RECORDING) as recording:
        for ranks in (400, 4096):
            folders, out = replicate(recording, work / str(ranks), ranks), work / f"out-{ranks}"
            usage = timed(leakcov("report", *folders, "--out", out))
            if usage.status not in (Exit.OK, Exit.FAILED):
                raise LeakcovError(f"merging {ranks} ranks ended with status {usage.status}")
            junit = (out / "junit.xml").stat().st_size
            rows.append(
                [f"{ranks:,}", f"{usage.seconds:.1f} s", f"{usage.peak_bytes / 1e6:.0f} MB", f"{junit / 1e6:.1f} MB"]
            )
    return table([f"Ranks merged, on {len(os.sched_getaffinity(0))} cores", "Time", "Peak memory", "junit.xml"], rows)


def _write_log(path: Path, recorded: str, length: int) -> None:
    head, _, rest = recorded.partition("========= Leaked ")
    leak, _, tail = rest.partition("========= LEAK SUMMARY")
    block = f"========= Leaked {leak}" * (MIB // len(leak))
    with path.open("w") as file:
        file.writelines([head, *[block] * (length // len(block) + 1), f"========= LEAK SUMMARY{tail}"])


def log(_: BenchRequest, work: Path) -> str:
    rows = []
    with opened(places.RECORDING) as recording:
        folder = RunFolder(replicate(recording, work, NODES)[0])
    manifest = read_run(folder)
    path = folder.rank(manifest.jobs[-1], manifest.tools[0].key, 0).log
    recorded = path.read_text()
    for name, length in (("100 MB", 10**8), ("1 GB", 10**9)):
        _write_log(path, recorded, length)
        usages = timed(leakcov("parse", path)), timed(leakcov("report", folder.path, "--out", folder.path))
        if usages[0].status:
            raise LeakcovError(f"parsing {name} ended with status {usages[0].status}")
        rows.append([name, *(f"{usage.seconds:.1f} s, {usage.peak_bytes / 1e6:.0f} MB" for usage in usages)])
    return table(["Tool log", "`leakcov parse`", "`leakcov report`, which reads each backtrace"], rows)
