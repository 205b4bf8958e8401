"""The files that a case is built from. The same files go into its evidence."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from ..assets import Entry, digest
from ..model.cases import LIBRARY_FILE, Build, Language, language_of

_OWN_INCLUDE = re.compile(r"""^\s*#?\s*include\s*["'](.+?)["']""", re.MULTILINE | re.IGNORECASE)
_ANY_INCLUDE = re.compile(r"""^\s*#\s*include\s*[<"](.+?)[>"]""", re.MULTILINE)
_INCLUDE_BY_MACRO = re.compile(r"^\s*#\s*include\s+[A-Za-z_]", re.MULTILINE)
_QUOTED_HEADER = re.compile(r'"([\w./+-]+\.(?:h|hh|hpp|hxx|cuh|inc|inl|def))"')

_PLAIN_INLINE = re.compile(r"^(?![^\n(]*\b(?:static|extern)\b)[\w \t*]*\binline\b", re.MULTILINE)

_ON_THE_DEVICE = re.compile(r"\b(acc\s+(declare|routine)|omp\s+(begin\s+)?declare\s+target)\b", re.IGNORECASE)

_NOT_LIBRARIES = {"-ldir", "-lib", "-lineinfo", "-link", "-lto", "-ltoir"}
"""Options of nvcc."""


def text_of(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace")


def _joined(flags: Sequence[str]) -> Iterator[str]:
    """A folder or a library may follow its flag as a word of its own."""
    words = iter(flags)
    for word in words:
        if word in ("-I", "-isystem", "-iquote"):
            yield f"-I{next(words, '')}"
        elif word in ("-L", "-l"):
            yield f"{word}{next(words, '')}"
        else:
            yield word


def _libraries_among(flags: Sequence[str]) -> list[str]:
    """A linker needs these after the sources. Flags that speak to it themselves may depend on their order."""
    if any(flag.startswith(("-Wl,", "-X", "-l:")) for flag in flags):
        return []
    return [flag for flag in _joined(flags) if flag.startswith("-l") and flag.partition("=")[0] not in _NOT_LIBRARIES]


def _is_own_folder(flag: str) -> bool:
    return flag.startswith(("-I", "-L")) and not Path(flag[2:]).is_absolute()


def _found(name: str, folders: Sequence[Path]) -> Path | None:
    places = [Path(name)] if Path(name).is_absolute() else [folder / name for folder in folders]
    place = next(filter(os.path.isfile, places), None)
    return Path(os.path.normpath(place)) if place else None


@dataclass(frozen=True)
class Sources:
    """Relative paths in a case's build are relative to its case file."""

    entry: Entry

    @property
    def _build(self) -> Build:
        return self.entry.case.build or Build()

    def _folders(self, flag: str) -> list[Path]:
        own = (word for word in _joined(self._build.flags) if word.startswith(flag) and _is_own_folder(word))
        return [(self.entry.folder / word[2:]).resolve() for word in own]

    def _installed_folders(self, flag: str) -> list[Path]:
        named = (word for word in _joined(self._build.flags) if word.startswith(flag))
        return [Path(word[2:]) for word in named if not _is_own_folder(word)]

    @property
    def _forced_headers(self) -> list[str]:
        return [name for flag, name in pairwise(self._build.flags) if flag in ("-include", "-imacros")]

    @property
    def include_folders(self) -> list[Path]:
        """The compiler does not run beside the case file, so it must be told to look there for a forced header."""
        beside = [self.entry.folder.resolve()] if self._forced_headers else []
        return list(dict.fromkeys([*beside, *self._folders("-I")]))

    @property
    def flags(self) -> list[str]:
        """Those that name no library, and no folder of the case's own."""
        libraries = _libraries_among(self._build.flags)
        return [word for word in _joined(self._build.flags) if word not in libraries and not _is_own_folder(word)]

    @cached_property
    def libraries(self) -> list[Path | str]:
        """A path for a file of the case's own, and a plain name for any other."""

        def found(word: str) -> Path | str:
            if LIBRARY_FILE.fullmatch(word):
                return (self.entry.folder / word).resolve()
            name = word.removeprefix("-l")
            files = (folder / f"lib{name}{suffix}" for folder in self._folders("-L") for suffix in (".so", ".a"))
            return next(filter(Path.is_file, files), name)

        return list(map(found, [*_libraries_among(self._build.flags), *self._build.libraries]))

    @property
    def library_files(self) -> list[Path]:
        return [library for library in self.libraries if isinstance(library, Path)]

    def _includes(self, file: Path, folders: Sequence[Path]) -> list[tuple[str, Sequence[Path]]]:
        """Each name, and where to look. `#include MACRO` may mean any header that the text or a flag quotes."""
        text = text_of(file)
        quoted = _OWN_INCLUDE.findall(text)
        if _INCLUDE_BY_MACRO.search(text):
            quoted += _QUOTED_HEADER.findall("\n".join([text, *self._build.flags]))
        others = [*_ANY_INCLUDE.findall(text), *self._forced_headers]
        return [(name, [file.parent, *folders]) for name in quoted] + [(name, folders) for name in others]

    def _texts(self, *, installed_too: bool) -> list[Path]:
        folders = self.include_folders + (self._installed_folders("-I") if installed_too else [])
        files = list(self.entry.sources)
        for file in files if not self.entry.case.program else ():
            for name, places in self._includes(file, folders):
                is_wanted = installed_too or not Path(name).is_absolute()
                if is_wanted and (header := _found(name, places)) and header not in files:
                    files.append(header)
        return files

    @cached_property
    def texts(self) -> list[Path]:
        """The sources, and every file that they include from their own tree."""
        return self._texts(installed_too=False)

    @property
    def installed_files(self) -> list[Path]:
        """What is built in by an absolute path, its own or its folder's. It goes into no evidence."""
        headers = [file for file in self._texts(installed_too=True) if file not in self.texts]
        folders = self._installed_folders("-L")
        archives = (_found(f"lib{name}.a", folders) for name in self.libraries if isinstance(name, str))
        return [*headers, *filter(None, archives)]

    @property
    def files(self) -> list[Path]:
        return [*self.texts, *filter(Path.is_file, self.library_files)]

    @cached_property
    def digest(self) -> str:
        return digest(self.files)

    @cached_property
    def headers(self) -> set[str]:
        """The name of everything that is included, wherever it is."""
        return {name for file in self.texts for name in _ANY_INCLUDE.findall(text_of(file))}

    @property
    def has_plain_inline_in_c(self) -> bool:
        """By C99, such a function has no body to link to where it is not inlined. nvc gives it one."""
        in_c = [source for source in self.entry.sources if language_of(source) is Language.C]
        # In a header that several sources include, it would get a body in each.
        texts = [file for file in self.texts if file in in_c or (len(in_c) == 1 and file.suffix == ".h")]
        return any(_PLAIN_INLINE.search(text_of(file)) for file in texts)

    @property
    def links_on_the_device(self) -> bool:
        """It may have data or routines on the GPU that outlive one kernel."""
        return len(self.entry.sources) > 1 or any(_ON_THE_DEVICE.search(text_of(file)) for file in self.texts)

    @property
    def is_one_file(self) -> bool:
        """A built-in reproducer is handed on with its header written into it."""
        return self.entry.is_built_in and not self.include_folders and not self.library_files

    @cached_property
    def root(self) -> Path:
        """The folder that holds it all."""
        if self.is_one_file:
            return self.entry.source.parent
        folders = [*(file.parent for file in (*self.files, *self.library_files)), *self.include_folders]
        return Path(os.path.commonpath(folders))

    def name_of(self, path: Path) -> str:
        """As a command line in `root` gives it."""
        name = os.path.relpath(path, self.root)
        return f"./{name}" if name.startswith("-") else name
