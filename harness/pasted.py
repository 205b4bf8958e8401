"""Makes cases of sources that come with no case file, as a reproducer from a forum does."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import cast

from .model.cases import CUDA_LIBRARIES, LIBRARY_FILE, Build, Case, Language, Need, language_of
from .model.errors import InputError
from .store.files import printable

_SIGNS = {
    "mpi": r"include\W+mpif?\.h|^\s*use\W+mpi(_f08)?\b|^\s*(from|import)\s+mpi4py",
    "openacc": r"#\s*pragma\s+acc\b|^\s*[!c*]\$acc\b|include\W+openacc\.h|^\s*use\W+openacc\b",
    "openmp": r"(#\s*pragma\s+omp|^\s*[!c*]\$omp)\s+target\b|\bomp_target_alloc\b",
    "kokkos": r"include\W+Kokkos_",
    "amrex": r"include\W+AMReX",
    "umpire": r"include\W+umpire/",
    **{name: rf"include\W+{name}\w*\.h" for name in CUDA_LIBRARIES},
}
"""What shows each need."""
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_MAIN = re.compile(r"\bmain\s*\(")
_FORTRAN_MAIN = re.compile(r"^\s*program\s+\w", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Extras:
    """What the command line adds to such sources. Its paths start at the current folder."""

    flags: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    compiler: str | None = None
    arguments: tuple[str, ...] = ()
    one_program: bool = False


def _text(source: Path) -> str:
    try:
        return source.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from error


def _has_a_main(source: Path) -> bool:
    language, text = language_of(source), _text(source)
    if language in (Language.FORTRAN, Language.CUDA_FORTRAN):
        return bool(_FORTRAN_MAIN.search(text))
    return bool(_MAIN.search(_COMMENT.sub("", text)))


def programs_of(sources: Sequence[Path], extras: Extras) -> list[list[Path]]:
    """A source with no main program is a part of each compiled one that has. The main source comes last."""
    scripts = [source for source in sources if language_of(source) is Language.PYTHON]
    compiled = [source for source in sources if source not in scripts]
    mains = list(filter(_has_a_main, compiled))
    mains = (mains or compiled)[-1:] if extras.one_program else mains or compiled
    parts = [source for source in compiled if source not in mains]
    return [[source] if source in scripts else [*parts, source] for source in sources if source not in parts]


def _moved(name: str | Path, folder: Path) -> str:
    return printable(os.path.relpath(Path(name).resolve(), folder))


def _moved_flag(before: str, flag: str, folder: Path) -> str:
    """A path may follow its flag as a word of its own. An absolute one counts as installed, and stays so."""
    if before in ("-I", "-L", "-isystem", "-iquote") or (before == "-include" and Path(flag).is_file()):
        start, path = "", flag
    else:
        start, path = (flag[:2], flag[2:]) if flag.startswith(("-I", "-L")) else (flag, "")
    return start + _moved(path, folder) if path and not Path(path).is_absolute() else flag


def _build(parts: Sequence[Path], folder: Path, extras: Extras) -> Build | None:
    """As a case file in this folder would have it."""
    compiler = extras.compiler
    build = Build(
        sources=tuple(_moved(part, folder) for part in parts),
        flags=tuple(_moved_flag(before, flag, folder) for before, flag in pairwise(("", *extras.flags))),
        libraries=tuple(_moved(name, folder) if LIBRARY_FILE.fullmatch(name) else name for name in extras.libraries),
        compiler=str(Path(compiler).absolute()) if compiler and "/" in compiler else compiler,
    )
    return None if build == Build() else build


def case_of(sources: Sequence[Path], extras: Extras, taken: set[str]) -> Case:
    """It declares nothing, and its needs are read from its text."""
    *parts, main = sources
    text = "\n".join(map(_text, sources))
    needs = [cast(Need, need) for need, sign in _SIGNS.items() if re.search(sign, text, re.MULTILINE | re.IGNORECASE)]
    name = "own/" + (re.sub(r"[^\w.-]", "_", main.stem, flags=re.ASCII).lstrip(".-")[:80] or "case")
    name = next(each for each in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 3))) if each not in taken)
    is_compiled = language_of(main) is not Language.PYTHON
    return Case(
        name,
        f"The reproducer {printable(main.name)}.",
        printable(main.resolve().name),
        extras.arguments,
        needs=tuple(needs),
        build=_build(parts, main.resolve().parent, extras) if is_compiled else None,
    )
