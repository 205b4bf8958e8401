"""The build folder. A stamp beside each product says what it was made from."""

import os
import re
import stat
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from ..model.errors import BuildError, InputError, LeakcovError
from ..store.files import copy_whole, read_json, write_json
from .recipes import Recipe

COMPILE_SECONDS = 600
_ERROR = re.compile(r"(?i)\b(error|fatal)\b[^:]*:|undefined reference|multiple definition|cannot find|-[SF]-\d{4}-")


class Stamp(Struct, kw_only=True):
    FORMAT: ClassVar[int] = 1

    format: int = FORMAT
    sources: str
    machine: str
    compiler: str
    command: list[str]
    """Without this machine's paths."""
    toolkit: int = 0
    glibc: tuple[int, ...] = ()
    """A case does not load under an older one."""
    before: list[list[str]] = []
    """The commands that make its object files."""


def private_cache() -> Path:
    """The probe is loaded into the user's programs, so nobody else may write where it is kept."""
    base = os.environ.get("XDG_CACHE_HOME")
    try:
        folder = (Path(base) if base else Path.home() / ".cache") / "leakcov"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        folder = Path(tempfile.gettempdir(), f"leakcov-cache-{os.geteuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.geteuid() or folder.stat().st_uid != os.geteuid():
        raise LeakcovError(f"{folder} belongs to another user; set XDG_CACHE_HOME or give --build-dir")
    mode = stat.S_IMODE(folder.stat().st_mode)
    if mode & 0o022:
        raise LeakcovError(f"others can write to {folder}, so nothing in it can be trusted; remove it")
    if mode != 0o700:
        folder.chmod(0o700)
    return folder.resolve()


def _stamp_path(product: Path) -> Path:
    return product.with_name(f"{product.name}.json")


def read_stamp(product: Path, sources: str) -> Stamp | None:
    """The product's stamp, if it exists and was made from these sources for this processor."""
    try:
        stamp = read_json(_stamp_path(product), Stamp)
    except InputError:
        return None
    return stamp if (stamp.sources, stamp.machine) == (sources, os.uname().machine) and product.exists() else None


def write_stamp(product: Path, stamp: Stamp) -> None:
    write_json(_stamp_path(product), stamp)


def _from_the_first_error(output: str) -> str:
    """Warnings may come first, and be many. The line before an error often says where it is."""
    lines = re.sub(r"(?<![\w/])source/|/\S*/leakcov-\w+/source/", "", output).strip().splitlines()
    first = next((at for at, line in enumerate(lines) if _ERROR.search(line)), 0)
    return "\n".join(lines[max(first - 1, 0) :])[:4000]


def compile_to(product: Path, recipe: Recipe, sources: Sequence[Path], extra: Sequence[str] = ()) -> None:
    """Compile in a folder of its own, so that two builds at once cannot see each other's halves.

    nvcc and MPI wrappers hand their arguments to a shell, so the command names the files by
    links with plain names.
    """
    _stamp_path(product).unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix="leakcov-") as folder:
        work = Path(folder)
        root = Path(os.path.commonpath([source.parent for source in sources]))
        (work / "source").symlink_to(root)
        arguments = []
        for index, word in enumerate([*recipe.paths, *extra]):
            flag, path = (word[:2], word[2:]) if word.startswith(("-I/", "-L/")) else ("", word)
            if path.startswith("/"):
                link = f"path-{index}.o" if path.endswith(".o") else f"path-{index}"
                (work / link).symlink_to(path)
                path = link
            arguments.append(flag + path)
        names = [f"source/{source.relative_to(root)}" for source in sources]
        command = [recipe.compiler, *recipe.flags, *names, *arguments, "-o", "product", *recipe.libraries]
        try:
            done = subprocess.run(
                command,
                cwd=work,
                env=os.environ | recipe.environment,
                stdin=subprocess.DEVNULL,
                check=False,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=COMPILE_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BuildError(f"compiling {sources[-1].name} failed: {error}") from error
        if done.returncode or not (work / "product").exists():
            said = _from_the_first_error(done.stdout) or f"status {done.returncode}, and no message"
            raise BuildError(f"compiling {sources[-1].name} with {Path(recipe.compiler).name} failed:\n{said}")
        copy_whole(work / "product", product)
