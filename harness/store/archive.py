"""A run folder as one scrubbed archive, which is how the recording ships."""

import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec
from msgspec.structs import replace

from ..model.errors import InputError
from ..model.records import PassRecord
from ..model.units import GIB, MIB, size
from .files import MAX_JSON_BYTES, read_json, replacing
from .merge import read_run
from .privacy import Scrubber
from .runs import RunFolder

MAX_UNPACKED_BYTES = 8 * GIB
_DAMAGE = tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, KeyError


def scrubber_for(folder: RunFolder, variables: dict[str, str]) -> Scrubber:
    manifest = read_run(folder)
    hosts = {seat.host for job in manifest.jobs for seat in job.preflight}
    for path in folder.records.rglob("pass.json"):
        try:
            hosts.add(read_json(path, PassRecord).host)
        except InputError:
            continue
    return Scrubber(manifest.environment, hosts, variables, manifest.secrets)


def _scrubbed(path: Path, scrub: Scrubber) -> Iterator[bytes]:
    """A log may be larger than memory, so it comes in pieces of whole lines. So does JSON that is damaged."""
    if path.suffix == ".json" and path.stat().st_size <= MAX_JSON_BYTES:
        with suppress(msgspec.DecodeError):
            yield msgspec.json.encode(scrub.tree(msgspec.json.decode(path.read_bytes())))
            return
    with path.open(encoding="utf-8", errors="replace") as file:
        while text := file.read(MIB):
            yield scrub(text + file.readline(MIB)).encode()


def _add(archive: tarfile.TarFile, name: str, pieces: Iterable[bytes], spool_in: Path) -> None:
    """tar needs a member's size before its content."""
    with tempfile.SpooledTemporaryFile(16 * MIB, dir=str(spool_in)) as spool:
        for piece in pieces:
            spool.write(piece)
        member = tarfile.TarInfo(name)
        member.size = spool.tell()
        spool.seek(0)
        archive.addfile(member, spool)


def is_packed_run(path: Path) -> bool:
    with suppress(*_DAMAGE, OSError), tarfile.open(path, "r:xz") as archive:
        first = archive.next()
        return first is not None and first.name == "manifest.json"
    return False


def pack(folder: RunFolder, target: Path) -> None:
    """Write the manifest and the raw records, labelled as a recording."""
    scrub, manifest = scrubber_for(folder, {}), read_run(folder)
    environment = replace(manifest.environment, places={}, user="")
    public = scrub.tree(msgspec.to_builtins(replace(manifest, recorded=True, environment=environment)))
    # Files of one name are alike, and compress best side by side.
    paths = sorted(filter(Path.is_file, folder.records.rglob("[!.]*.*")), key=lambda path: (path.name, path))
    with replacing(target) as partial, tarfile.open(partial, "w:xz") as archive:
        _add(archive, "manifest.json", [msgspec.json.encode(public)], target.parent)
        for path in paths:
            _add(archive, str(path.relative_to(folder.path)), _scrubbed(path, scrub), target.parent)


def _members(source: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as zipped:
            for entry in (entry for entry in zipped.infolist() if not entry.is_dir()):
                with zipped.open(entry) as file:
                    yield entry.filename.replace("\\", "/"), entry.file_size, file
        return
    with tarfile.open(source, "r:*") as archive:
        for member in archive:
            # A merged run's records are hard links, and tar stores only one copy of those.
            if content := archive.extractfile(member) if member.isfile() or member.islnk() else None:
                yield member.name, member.size, content


def _unpack(source: Path, target: Path) -> None:
    room = MAX_UNPACKED_BYTES
    for text, length, content in _members(source):
        name = PurePosixPath(text)
        if name.is_absolute() or ".." in name.parts:
            continue
        if length <= room:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            with (target / name).open("wb") as file:
                shutil.copyfileobj(content, file)
                length = file.tell()
        if (room := room - length) < 0:
            raise InputError(f"{source}: unpacks to more than the limit of {size(MAX_UNPACKED_BYTES)}")


def _run_inside(source: Path, unpacked: Path) -> RunFolder:
    """People pack the folder itself, or one around it. Earlier runs lie deeper, and are passed over."""
    parents = {path.parent for path in unpacked.rglob("manifest*.json") if RunFolder(path.parent).manifest_paths()}
    depth = min((len(parent.parts) for parent in parents), default=0)
    runs = sorted(parent for parent in parents if len(parent.parts) == depth)
    if len(runs) > 1:
        names = ", ".join(str(run.relative_to(unpacked)) for run in runs[:8])
        raise InputError(f"{source} holds several runs ({names}); unpack it, and name the folders")
    if not runs:
        raise InputError(f"{source} holds no run: there is no manifest.json in it")
    return RunFolder(runs[0])


@contextmanager
def opened(path: Path) -> Iterator[RunFolder]:
    """A run as people name it: its folder, a report in that folder, or a tar or zip archive of it."""
    if not path.is_file() or ((path.parent / "manifest.json").exists() and path.suffix.lower() == ".json"):
        yield RunFolder(path.parent if path.is_file() else path)
        return
    with tempfile.TemporaryDirectory(prefix="leakcov-") as folder:
        try:
            _unpack(path, Path(folder))
        except _DAMAGE as error:
            said = str(error).partition("\n")[0].rstrip(":")
            raise InputError(f"{path} is neither a run folder nor an archive of one ({said})") from error
        yield _run_inside(path, Path(folder))
