"""Finds and reads the cases."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .model.cases import Case, CaseFile
from .model.errors import InputError
from .model.places import C_SOURCES, CASES
from .store.files import read_toml

SUFFIXES = (".c", ".cu", ".cpp", ".f90", ".py")


@dataclass(frozen=True)
class Entry:
    case: Case
    source: Path


@dataclass(frozen=True)
class Catalogue:
    entries: list[Entry]
    errors: list[str]
    """One for each case file that could not be read. The others' cases are still here."""

    def matching(self, texts: Sequence[str]) -> list[Entry]:
        """A text that is a whole id selects that case alone; any other selects ids that contain it."""
        ids = {entry.case.id for entry in self.entries}
        chosen = [
            entry
            for entry in self.entries
            if not texts or any(entry.case.id == t if t in ids else t.lower() in entry.case.id.lower() for t in texts)
        ]
        if not chosen:
            hint = "; ".join(self.errors) or "`leakcov list` shows them"
            raise InputError(f"no case matches {' or '.join(map(repr, texts))}: {hint}")
        return chosen

    def __getitem__(self, case_id: str) -> Entry:
        return self.matching([case_id])[0]


def find_source(name: str, beside: Path = CASES) -> Path | None:
    return next((folder / name for folder in (beside, C_SOURCES) if (folder / name).is_file()), None)


def digest(paths: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in paths:
        total.update(hashlib.sha256(path.read_bytes()).digest())
    return total.hexdigest()[:20]


def _read_family(path: Path, taken: set[str]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for case in read_toml(path, CaseFile).case:
        source = find_source(case.source, path.parent) if len(case.source) < 250 else None
        if source is None or source.suffix not in SUFFIXES:
            kinds = ", ".join(SUFFIXES)
            raise InputError(f"{path}: `source` of {case.id}: {case.source} is not a file ending in {kinds}")
        if case.id in taken or case.id in entries:
            raise InputError(f"{path}: `id` {case.id} is used twice")
        entries[case.id] = Entry(case, source.resolve())
    return list(entries.values())


def load_catalogue(extra: Sequence[Path] = ()) -> Catalogue:
    """Read the built-in case files, and any further files or folders of them."""
    entries: list[Entry] = []
    errors = []
    for place in (CASES, *extra):
        for path in sorted(place.glob("*.toml")) if place.is_dir() else [place]:
            try:
                entries += _read_family(path, {entry.case.id for entry in entries})
            except InputError as error:
                errors.append(str(error))
    return Catalogue(entries, errors)
