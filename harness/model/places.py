"""Where leakcov's own files are, in a checkout or in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent
CASES = ROOT / "cases"
C_SOURCES = ROOT / "c_sources"
CMAKE = ROOT / "packaging/cmake"
INSIDE = PACKAGE / "inside"
RECORDING = CASES / "recording.tar.xz"

STAND_IN, REDIRECTOR, WITNESS = "libleakcov.so", "libleakcov-redirect.so", "libleakcov-witness.so"
"""The probe's libraries, in its folder."""
