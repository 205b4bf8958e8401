"""Where leakcov's own files are, in a checkout or in an installed wheel, and where NVIDIA's HPC SDK is."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent
CASES = ROOT / "cases"
C_SOURCES = ROOT / "c_sources"
REPRODUCERS = C_SOURCES / "reproducers"
MEASURE = C_SOURCES / "evidence/measure-loss.c"
CMAKE = ROOT / "packaging/cmake"
AGENT = PACKAGE / "agent"
RECORDING = CASES / "recording.tar.xz"

STAND_IN, REDIRECTOR, BYPASS_DETECTOR = "libleakcov.so", "libleakcov-redirect.so", "libleakcov-detector.so"
"""The probe's libraries, in its folder."""

HPC_SDK = Path("/opt/nvidia/hpc_sdk")


def hpc_sdk_roots() -> list[Path]:
    """The one that its module file names, and then those in the usual folder, newest first."""
    releases = HPC_SDK.glob(f"Linux_{os.uname().machine}/[0-9][0-9].*")
    usual = sorted(releases, key=lambda root: [part.zfill(2) for part in root.name.split(".")], reverse=True)
    return [*map(Path, filter(None, [os.environ.get("NVHPC_ROOT")])), *usual]
