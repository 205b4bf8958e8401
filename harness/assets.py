"""Finds and reads the cases."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from .model.cases import LANGUAGES, Case, CaseFile, Language, language_of
from .model.errors import InputError
from .model.places import CASES, REPRODUCERS
from .pasted import Extras, case_of, programs_of
from .store.files import as_it_was, read_toml


@dataclass(frozen=True)
class Entry:
    case: Case
    source: Path
    """The main one, or the program if that is already built."""
    others: tuple[Path, ...] = ()
    file: Path | None = None
    """Where the case was read from."""

    @property
    def sources(self) -> list[Path]:
        """In the order of compiling. Fortran's modules must come before the program that uses them."""
        return [*self.others, self.source]

    @property
    def folder(self) -> Path:
        return (self.file or self.source).parent

    @property
    def is_built_in(self) -> bool:
        return self.source.is_relative_to(REPRODUCERS) and not self.others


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

    def read_from(self, places: Sequence[Path]) -> list[Entry]:
        files = {path.resolve() for place in places for path in case_files(place)}
        chosen = [entry for entry in self.entries if entry.file in files]
        if not chosen:
            raise InputError("; ".join(self.errors) or f"{' and '.join(map(str, places))} has no cases")
        return chosen

    def __getitem__(self, case_id: str) -> Entry:
        return self.matching([case_id])[0]


def digest(paths: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in paths:
        total.update(hashlib.sha256(path.read_bytes()).digest())
    return total.hexdigest()[:20]


def _source(name: str, case: Case, path: Path) -> Path:
    found = next(filter(os.path.isfile, (path.parent / name, path.parent / as_it_was(name), REPRODUCERS / name)), None)
    if found is None or not language_of(found):
        kinds = ", ".join(LANGUAGES)
        raise InputError(f"{path}: `source` of {case.id}: {name} is not a file ending in {kinds}")
    return found.resolve()


def entry_for(case: Case, path: Path) -> Entry:
    """`path` is the case's file, or its main source if it has none."""
    if case.program:
        program = shutil.which(path.parent.absolute() / case.program) or shutil.which(case.program)
        if program is None:
            raise InputError(f"{path}: `program` of {case.id}: {case.program} is not an executable file")
        return Entry(case, Path(program).absolute(), file=path.resolve())
    names = [*(case.build.sources if case.build else ()), *filter(None, [case.source])]
    *others, last = dict.fromkeys(_source(name, case, path) for name in names)
    if len({language_of(source) is Language.PYTHON for source in (*others, last)}) > 1:
        raise InputError(f"{path}: {case.id} mixes Python with sources that are compiled")
    return Entry(case, last, tuple(others), path.resolve())


def _read_family(path: Path, taken: set[str]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    is_built_in = path.resolve().parent == CASES
    for case in read_toml(path, CaseFile).case:
        if case.id in taken or case.id in entries:
            raise InputError(f"{path}: `id` {case.id} is used twice")
        takes_the_default = is_built_in and case.one_queue is None
        entries[case.id] = entry_for(replace(case, one_queue=True) if takes_the_default else case, path)
    return list(entries.values())


def case_files(place: Path) -> list[Path]:
    return sorted(place.glob("*.toml")) if place.is_dir() else [place]


def load_catalogue(extra: Sequence[Path] = (), extras: Extras | None = None) -> Catalogue:
    """Read the built-in case files, and any further case files, folders of them, or sources."""
    entries: list[Entry] = []
    errors = []
    files = {path.resolve(): path for place in (CASES, *extra) for path in case_files(place)}.values()
    for path in files:
        try:
            entries += [] if language_of(path) else _read_family(path, {entry.case.id for entry in entries})
        except InputError as error:
            errors.append(str(error))
    missing = [path for path in files if language_of(path) and not path.is_file()]
    errors += [f"{path}: No such file or directory" for path in missing]
    extras = extras or Extras()
    try:
        for sources in programs_of([path for path in files if language_of(path) and path not in missing], extras):
            case = case_of(sources, extras, {entry.case.id for entry in entries})
            entries.append(entry_for(case, sources[-1].resolve()))
    except InputError as error:
        errors.append(str(error))
    return Catalogue(entries, errors)
