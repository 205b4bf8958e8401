"""Gathers the files of one evidence bundle, and writes them as a folder and as an archive."""

import io
import os
import re
import tarfile
import textwrap
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .. import assets
from ..build.sources import Sources, text_of
from ..model.cases import language_of
from ..model.errors import InputError
from ..model.manifest import Job
from ..store.files import as_it_was, write_whole
from ..store.ownership import is_bundle, refuse
from .messages import tell


def _with_headers_written_in(source: Path) -> str:
    text = text_of(source)

    def header(match: re.Match[str]) -> str:
        next_line = text.count("\n", 0, match.start()) + 2
        return f"{text_of(source.parent / match[1]).rstrip()}\n#line {next_line}"

    return re.sub(r'^#include "(.+?)"$', header, text, flags=re.MULTILINE)


def _entries_at(place: Path, job: Job) -> list[assets.Entry]:
    """A source with no case file was built as the run's own command line said."""
    if job.case and language_of(place):
        with suppress(InputError):
            return [assets.entry_for(job.case, place)]
    return [entry for entry in assets.load_catalogue([place]).entries if entry.file == place]


def _entry_of(job: Job, catalogue: assets.Catalogue) -> assets.Entry | None:
    """A run may come from anyone, so the place that it names is believed only if the same sources are there."""
    named = next((entry for entry in catalogue.entries if entry.case.id == job.id), None)
    if named and named.file and language_of(named.file):
        return next(iter(_entries_at(named.file, job)), named)
    places = map(Path, {job.case_file, as_it_was(job.case_file)} if job.case_file and not named else ())
    there = (entry for place in places for entry in _entries_at(place, job))
    return named or next((entry for entry in there if Sources(entry).digest == job.source_digest), None)


def _left_out(tree: Sources) -> list[str]:
    """Data files may be large or private, so it is for the user to add them."""
    if tree.entry.is_built_in:
        return []
    arguments = (word.rpartition("=")[2] for word in tree.entry.case.args)
    data = [name for name in arguments if any(map(os.path.isfile, (Path(name), tree.entry.folder / name)))]
    return [*data, *(file.name for file in tree.installed_files)]


def sources_of(job: Job, catalogue: assets.Catalogue) -> dict[str, bytes]:
    """Each file by its name in the bundle, with the main source first."""
    if job.case is None or job.case.program:
        return {}
    entry = _entry_of(job, catalogue)
    if entry is None:
        tell(f"{job.id}: its source has moved or changed, so the bundle has none; name its file with --cases")
        return {}
    tree = Sources(entry)
    if tree.digest != job.source_digest:
        tell(f"{job.id}: its source has changed since the run; check that the bundle's script still shows the finding")
    if left_out := _left_out(tree):
        names = textwrap.shorten(", ".join(left_out), 200, placeholder=" ...")
        tell(f"{job.id}: its bundle lacks {names}, which its script needs")
    if tree.is_one_file:
        return {entry.source.name: _with_headers_written_in(entry.source).encode()}
    return {str(file.relative_to(tree.root)): file.read_bytes() for file in (entry.source, *tree.files)}


def set_aside(path: Path) -> None:
    if path.exists():
        earlier = path.parent / "earlier" / f"{time.time_ns()}-{path.name}"
        earlier.parent.mkdir(exist_ok=True)
        path.rename(earlier)
        tell(f"the earlier {path.name} is now {earlier}")


def write_bundle(folder: Path, files: Mapping[str, bytes]) -> None:
    refuse([folder] if folder.exists() and not is_bundle(folder) else [])
    archive_path = folder.with_name(f"{folder.name}.tar.gz")
    set_aside(folder)
    set_aside(archive_path)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, data in files.items():
            member = tarfile.TarInfo(f"{folder.name}/{path}")
            member.size, member.mtime = len(data), int(time.time())
            member.mode = 0o755 if path.endswith(".sh") else 0o644
            archive.addfile(member, io.BytesIO(data))
            write_whole(folder / path, data)
            (folder / path).chmod(member.mode)
    write_whole(archive_path, packed.getvalue())
