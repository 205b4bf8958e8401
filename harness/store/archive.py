"""A run folder as one scrubbed archive, which is how the recording ships."""

import io
import lzma
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import msgspec
from msgspec.structs import replace

from ..model.errors import InputError
from ..model.records import PassRecord
from ..model.units import GIB, size
from .files import read_json, write_whole
from .merge import read_run
from .privacy import Scrubber
from .runs import RunFolder

MAX_UNPACKED_BYTES = 8 * GIB


def scrubber_for(folder: RunFolder, variables: dict[str, str]) -> Scrubber:
    manifest = read_run(folder)
    hosts = {seat.host for job in manifest.jobs for seat in job.census}
    for path in folder.records.rglob("pass.json"):
        try:
            hosts.add(read_json(path, PassRecord).host)
        except InputError:
            continue
    return Scrubber(manifest.environment, hosts, variables)


def pack(folder: RunFolder, target: Path) -> None:
    """Write the manifest and the raw records, labelled as a recording."""
    scrub = scrubber_for(folder, {})
    manifest = read_run(folder)
    manifest = replace(manifest, recorded=True, environment=replace(manifest.environment, places={}, user=""))
    members = {"manifest.json": msgspec.json.encode(scrub.tree(msgspec.to_builtins(manifest)))}
    # Files of one name are alike, and compress best side by side.
    for path in sorted(folder.records.rglob("[!.]*.*"), key=lambda path: (path.name, path)):
        if not path.is_file():
            continue
        text = path.read_text(errors="replace")
        data = msgspec.json.encode(scrub.tree(msgspec.json.decode(text))) if path.suffix == ".json" else None
        members[str(path.relative_to(folder.path))] = data or scrub(text).encode()
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    write_whole(target, packed.getvalue())


def _unpack(source: Path, target: Path) -> None:
    room = MAX_UNPACKED_BYTES
    with tarfile.open(source, "r|*") as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            content = archive.extractfile(member) if member.isfile() else None
            if content is None or name.is_absolute() or ".." in name.parts:
                continue
            if (room := room - member.size) < 0:
                raise InputError(f"{source}: unpacks to more than the limit of {size(MAX_UNPACKED_BYTES)}")
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            with (target / name).open("wb") as file:
                while chunk := content.read(1 << 20):
                    file.write(chunk)


@contextmanager
def opened(path: Path) -> Iterator[RunFolder]:
    """A run as people name it: its folder, a report in that folder, or an archive from `pack`."""
    if not path.is_file() or ((path.parent / "manifest.json").exists() and path.suffix == ".json"):
        yield RunFolder(path.parent if path.is_file() else path)
        return
    with tempfile.TemporaryDirectory(prefix="leakcov-") as folder:
        try:
            _unpack(path, Path(folder))
        except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
            raise InputError(f"{path} is neither a run folder nor an archive of one ({error})") from error
        yield RunFolder(Path(folder))
