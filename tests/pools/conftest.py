import shutil
import textwrap

import pytest

from tests.support import DOUBLES, build_once, compile_c

LIBRARIES = {
    "c10": ["-DC10"],
    "cudart.so.13": ["-DCUDART", "-lcuda"],
    "c10_cuda": ["-DC10_CUDA", "-lc10", "-l:libcudart.so.13", "-lcuda"],
    "torch_cuda": ["-DTORCH_CUDA", "-lc10_cuda", "-lcuda", "-Wl,-z,now", "-fno-plt"],
    "torch_cpu": ["-DTORCH_CPU"],
    "torch_python": ["-DTORCH_CPU", "-DTORCH_PYTHON", "-ltorch_cpu", "-lc10_cuda", "-lcuda"],
    "nvrtc.so.13": ["-DNVRTC"],
    "rmm": ["-DRMM", "-lcuda"],
}


def build_library(folder, name, *flags):
    file = f"lib{name}" if ".so" in name else f"lib{name}.so"
    linking = "-shared", "-fPIC", f"-Wl,-soname,{file}", f"-L{folder}"
    compile_c(folder / file, DOUBLES / "pools.c", *linking, *flags, *LIBRARIES[name])


@pytest.fixture(scope="session")
def pool_doubles(built):
    folder = built / "pool-doubles"

    def build():
        folder.mkdir()
        for name in LIBRARIES:
            build_library(folder, name, f"-L{built / 'doubles'}")

    return build_once(folder, build)


class Pooled:
    """Audits a snippet that has the hand-made frameworks, or the real ones that it names."""

    def __init__(self, leakcov, doubles):
        self.leakcov, self.doubles = leakcov, doubles

    def rebuild(self, names, *flags):
        """Use other builds of these libraries."""
        driver = self.doubles.with_name("doubles")
        self.doubles = shutil.copytree(self.doubles, self.leakcov.folder / "rebuilt")
        for name in names:
            build_library(self.doubles, name, f"-L{driver}", *flags)

    def script(self, body, real=()):
        packages = self.leakcov.folder / "site-packages"
        shutil.copytree(DOUBLES / "packages", packages, ignore=lambda *_: real, dirs_exist_ok=True)
        shutil.copy(DOUBLES / "fake_torch.py", packages)
        if "torch" in real:  # the loader must find PyTorch's own libc10
            own = self.leakcov.folder / "libraries"
            own.mkdir(exist_ok=True)
            for name in ("libc10_cuda.so", "libcudart.so.13"):
                shutil.copy(self.doubles / name, own)
            self.doubles = own
        self.leakcov.environment["LD_LIBRARY_PATH"] += f":{self.doubles}"
        head = "import torch; from fake_torch import *; start(); sys.excepthook = lambda *_: None\n"
        return head + textwrap.dedent(body).lstrip("\n")

    def __call__(self, body, *options, real=(), **keywords):
        """The body starts on line 3."""
        return self.leakcov.audit(self.script(body, real), *options, **keywords)


@pytest.fixture
def pooled(leakcov, pool_doubles):
    return Pooled(leakcov, pool_doubles)
