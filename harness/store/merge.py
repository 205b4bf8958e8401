"""Joins runs, passes and nodes' folders into one run."""

import filecmp
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ..model.cases import CANARY
from ..model.errors import InputError
from ..model.manifest import Job, Manifest
from .files import copy_whole
from .runs import RunFolder


def _program_of(job: Job) -> object:
    return job.case.essence if job.case else job.checksum


def _join(known: Job, other: Job) -> Job:
    if _program_of(known) != _program_of(other):
        hint = "" if known.case else "; give each audit a --name"
        raise InputError(f"these runs cannot be merged: they ran different programs as {known.id}{hint}")
    ran = other if known.skipped or known.error else known
    tools = list(dict.fromkeys([*(known.tools or ()), *(other.tools or ())]))
    return replace(
        ran, reported=known.reported or other.reported, preflight=known.preflight or other.preflight, tools=tools
    )


def merge_manifests(manifests: Sequence[Manifest]) -> Manifest:
    first = manifests[0]
    if len(manifests) == 1:
        return first
    if any(manifest.mode != first.mode for manifest in manifests):
        raise InputError("an audit cannot be merged with a run of cases")
    jobs: dict[tuple[str, int], Job] = {}
    for manifest in manifests:
        for listed in manifest.jobs:
            key, tools = (listed.id, listed.world_size), [tool.key for tool in manifest.tools]
            job = replace(listed, tools=tools if listed.tools is None else listed.tools)
            jobs[key] = _join(jobs[key], job) if key in jobs else job
    environment = next((m.environment for m in manifests if m.environment.gpus), first.environment)
    places = {path: label for m in manifests for path, label in m.environment.places.items()}
    return replace(
        first,
        environment=replace(environment, places=places),
        jobs=list(jobs.values()),
        tools=list({tool.key: tool for manifest in manifests for tool in manifest.tools}.values()),
        input_errors=sorted({error for manifest in manifests for error in manifest.input_errors}),
        recorded=any(manifest.recorded for manifest in manifests),
    )


def _copy_rank(source: Path, target: Path, names: list[str]) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in sorted(names, key=lambda name: name == "pass.json"):  # last, since it vouches for the rest
        try:
            os.link(source / name, target / name)
        except OSError:
            copy_whole(source / name, target / name)


def copy_records(source: RunFolder, target: RunFolder) -> None:
    """Each node vouches for its tools with a canary of its own; of those, the first is kept."""
    for parent, _, names in os.walk(source.records):
        if "pass.json" not in names:
            continue
        relative = Path(parent).relative_to(source.records)
        destination = target.records / relative
        if not (destination / "pass.json").exists():
            _copy_rank(Path(parent), destination, names)
        elif not relative.is_relative_to(CANARY) and any(filecmp.cmpfiles(parent, destination, names, False)[1:]):
            raise InputError(f"two folders hold different records of {relative}; `leakcov diff` compares repeated runs")


def read_run(folder: RunFolder) -> Manifest:
    return merge_manifests(folder.read_manifests())
