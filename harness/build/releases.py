"""Fetches releases of compute-sanitizer that are known to work, each into a folder of its own."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..model.errors import LeakcovError, MissingError


@dataclass(frozen=True)
class Release:
    name: str
    package: str
    from_conda: bool


# On PyPI, wheels before 13.4 lack a helper program and start nothing, so older ones come from conda-forge.
RELEASES = (
    Release("2023.1", "cuda-sanitizer-api=12.1.105", from_conda=True),
    Release("2024.1", "cuda-sanitizer-api=12.4.127", from_conda=True),
    Release("2025.2", "cuda-sanitizer-api=12.9.79", from_conda=True),
    Release("2026.4", "nvidia-cuda-sanitizer-api==13.5.76", from_conda=False),
)


def _command(release: Release, target: Path) -> list[str]:
    if not release.from_conda:
        return [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--target",
            str(target),
            release.package,
        ]
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        raise MissingError(f"{release.name} is on conda-forge, and needs micromamba, mamba or conda on PATH")
    return [
        conda,
        "create",
        "--yes",
        "--no-deps",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
        str(target),
        release.package,
    ]


def fetch(release: Release, folder: Path) -> Path:
    """Return the tool's path."""
    home = folder / release.name
    if (home / "compute-sanitizer").is_file():
        return home / "compute-sanitizer"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as work:
        target = Path(work, "package")
        done = subprocess.run(
            _command(release, target), stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        found = next((path for path in target.rglob("compute-sanitizer/compute-sanitizer") if path.is_file()), None)
        if done.returncode or found is None:
            raise LeakcovError(f"{release.package} could not be fetched: {(done.stderr or done.stdout).strip()[-400:]}")
        staged = Path(shutil.copytree(found.parent, Path(work, "staged")))
        for file in staged.iterdir():
            file.chmod(file.stat().st_mode | 0o111)  # the wheel ships its programs without the executable bit
        staged.rename(home)
    return home / "compute-sanitizer"
