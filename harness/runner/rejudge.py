"""Merges stored runs, and judges them again."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from ..model.errors import InputError
from ..record.launching.ranks import batch_job
from ..store.archive import is_packed_run, opened, pack
from ..store.merge import copy_records, merge_manifests
from ..store.migrations import mask_old_secrets
from ..store.ownership import refuse_to_replace
from ..store.runs import RunFolder, await_writers
from .judging import verdicts_of
from .messages import tell
from .publish import Published, fresh_folder, publish
from .requests import Gate, Outputs
from .snapshot import catch_up


def rejudge(runs: Sequence[Path], gate: Gate, outputs: Outputs, archive: Path | None) -> Published:
    outputs.refuse_foreign_files()
    refuse_to_replace(archive, "--pack", is_packed_run)
    with ExitStack() as stack:
        sources = [stack.enter_context(opened(path)) for path in dict.fromkeys(path.resolve() for path in runs)]
        unsealed = {source: await_writers(source.ranks()) for source in sources}
        out = RunFolder(outputs.folder.resolve())
        if out in sources:
            if unsealed[out].running:
                raise InputError(f"{outputs.folder} is still being written; give the report another --out")
            stack.enter_context(out.locked())
            sources.sort(key=lambda source: source != out)
        else:
            out = stack.enter_context(fresh_folder(outputs.folder))
        stored = merge_manifests([each for source in sources for each in source.read_manifests()])
        policy = gate.policy(stored.policy)
        out.remove_reports()
        for source in sources:
            if source != out:
                copy_records(source, out)
            catch_up(unsealed[source], source, out)
        stored = mask_old_secrets(stored, out.records)
        manifest = replace(stored, policy=policy)
        is_last_step_of_a_script = out in sources and any(path.name != "manifest.json" for path in out.manifest_paths())
        out.write_manifest(stored if out in sources else manifest)  # a run keeps the policy that it was made with
        published = publish(
            out,
            manifest,
            outputs,
            judged=verdicts_of(out, manifest, batch_job(os.environ) if is_last_step_of_a_script else ""),
        )
        if archive:
            pack(out, archive)
            tell(f"wrote the recording {archive}")
        return published
