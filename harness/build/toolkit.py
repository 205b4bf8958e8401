"""Finds the parts of a CUDA toolkit, installed whole or as wheels."""

import glob
import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..model.cases import CUDA_LIBRARIES
from ..model.errors import MissingError
from ..model.places import hpc_sdk_roots

INSTALL = "pip install 'cuda-toolkit[nvcc,cudart,cupti,cccl,nvtx]==13.0.*'"

_SYSTEM = Path("/usr")
_INCLUDES = ("include", "extras/CUPTI/include", "targets/*/include")
_LIBRARIES = ("lib64", "lib", "extras/CUPTI/lib64", "targets/*/lib", "lib/*-linux-gnu")


def _install(library: str) -> str:
    return "pip install nvidia-nccl-cu13" if library == "nccl" else f"pip install 'cuda-toolkit[{library}]==13.0.*'"


def _first(roots: Iterable[Path], folders: Iterable[str], name: str) -> Path | None:
    found = (path for root in roots for folder in folders for path in sorted(root.glob(f"{folder}/{name}")))
    return next(found, None)


@dataclass(frozen=True)
class Toolkit:
    roots: tuple[Path, ...]
    nvcc: Path | None

    def header(self, name: str) -> Path | None:
        return _first(self.roots, _INCLUDES, name)

    def library(self, pattern: str) -> Path | None:
        return _first(self.roots, _LIBRARIES, pattern)

    def include(self, name: str, install: str = INSTALL) -> Path:
        """The folder to search for this header."""
        header = self.header(name)
        if header is None:
            raise MissingError(f"needs {name} from the CUDA toolkit: {install}")
        return header.parents[name.count("/")]

    def include_for(self, library: str) -> Path:
        return self.include(CUDA_LIBRARIES[library], _install(library))

    def shared_library(self, name: str) -> Path | None:
        """Wheels have only the numbered file, which a linker does not find by itself."""
        roots = [root for root in self.roots if name in CUDA_LIBRARIES or root != _SYSTEM]
        numbered = (_first([root], _LIBRARIES, f"lib{glob.escape(name)}.so.[0-9]*") for root in roots)
        return next(filter(None, numbered), None)

    @property
    def version(self) -> int:
        """As CUDA_VERSION gives it: 12040 for 12.4."""
        text = (self.include("cuda.h") / "cuda.h").read_text(errors="replace")
        match = re.search(r"#define CUDA_VERSION\s+(\d+)", text)
        return int(match[1]) if match else 0

    @property
    def cupti(self) -> Path:
        library = self.library(f"libcupti.so.{self.version // 1000}")
        if library is None:
            raise MissingError(f"needs CUPTI from the CUDA toolkit: {INSTALL}")
        return library


def _sibling_wheels(root: Path) -> list[Path]:
    """Wheels share one folder from CUDA 13 on; before that each part has its own."""
    if root.parent.name != "nvidia" or not root.name.startswith("cuda_"):
        return []
    return [root.with_name(name) for name in ("cuda_runtime", "cuda_cupti", "cuda_nvcc", "nvtx", *CUDA_LIBRARIES)]


def _parts_of_hpc_sdk(nvcc: Path | None) -> list[Path]:
    """The SDK's nvcc on PATH lies beside nvc, away from the toolkit, and its libraries have folders of their own."""
    of_nvcc = [nvcc.parents[2]] if nvcc and nvcc.parent.parts[-2:] == ("compilers", "bin") else []
    parts = (root / part for root in (*of_nvcc, *hpc_sdk_roots()) for part in ("cuda", "math_libs", "comm_libs/nccl"))
    return list(filter(Path.is_dir, parts))


@cache
def find_toolkit() -> Toolkit:
    """CUDA_HOME comes first, then the nvcc on PATH, then wheels, then the usual places, then the HPC SDK."""
    from cuda import pathfinder

    named = [Path(value) for name in ("CUDA_HOME", "CUDA_PATH") if (value := os.environ.get(name))]
    compilers = [*(root / "bin/nvcc" for root in named), shutil.which("nvcc")]
    compilers += [pathfinder.find_nvidia_binary_utility("nvcc"), "/usr/local/cuda/bin/nvcc"]
    compilers += [root / "cuda/bin/nvcc" for root in hpc_sdk_roots()]
    nvcc = next((Path(path) for path in compilers if path and os.access(path, os.X_OK)), None)
    roots = [*named, *([nvcc.resolve().parents[1]] if nvcc else [])]
    sdk = _parts_of_hpc_sdk(nvcc)
    if not _first(roots, _INCLUDES, "cuda.h"):
        roots += sdk
    if not _first(roots, _INCLUDES, "cuda.h") and Path("/usr/local/cuda").is_dir():
        roots.append(Path("/usr/local/cuda"))  # the nvcc on PATH is a wrapper script
    for part in ("cudart", "cupti", "nvcc", *CUDA_LIBRARIES):
        try:
            folder = pathfinder.find_nvidia_header_directory(part)
        except RuntimeError:
            continue
        if folder:
            roots.append(Path(folder).parent)
    roots = [each for root in roots for each in (root, *_sibling_wheels(root))]
    return Toolkit(tuple(dict.fromkeys([*roots, *sdk, _SYSTEM])), nvcc)
