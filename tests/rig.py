"""The probe and the driver double, with no leakcov around them: here, under a sanitizer, or on another system."""

import platform
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.build.probe import compile_probe
from harness.model.places import REDIRECTOR, STAND_IN
from harness.record.capture.reader import read_capture
from harness.record.capture.scratch import headers
from harness.record.wrapper.attach import needs_binding_now
from tests.support import MACHINES, ROOT, build_doubles, build_once, compile_c, require, require_file


@dataclass(frozen=True)
class System:
    """What a rig's programs are built with, and run on."""

    flags: tuple = ()
    probe_flags: tuple = ()
    """With none, and the usual compiler, the rig takes the probe that users get."""
    compiler: str = "cc"
    emulator: str = ""
    binds_now: bool = False
    root: Path | None = None


def _sanitized(*flags):
    return System(flags, probe_flags=flags)


def _older(name, libraries, loader, **more):
    """glibc 2.28 comes without a libgcc_s, and takes that of 2.31."""
    root = MACHINES / name
    path = f"{root / libraries}:{root}/usr/{libraries}:{MACHINES}/glibc-2.31/lib/x86_64-linux-gnu"
    linking = f"--dynamic-linker={root / libraries / loader},--disable-new-dtags,-rpath,{path}"
    search = f"-B{root}/usr/{libraries}", f"-L{root}/usr/{libraries}", f"-L{root / libraries}"
    return System((f"--sysroot={root}", *search, f"-Wl,{linking}"), root=root, **more)


HERE = {"plain": System(), "asan": _sanitized("-fsanitize=address,undefined"), "tsan": _sanitized("-fsanitize=thread")}
ELSEWHERE = {
    "glibc-2.28": _older("glibc-2.28", "lib64", "ld-linux-x86-64.so.2"),
    "glibc-2.31": _older("glibc-2.31", "lib/x86_64-linux-gnu", "ld-linux-x86-64.so.2"),
    "aarch64": _older(
        "aarch64",
        "lib/aarch64-linux-gnu",
        "ld-linux-aarch64.so.1",
        compiler="aarch64-linux-gnu-gcc",
        emulator="qemu-aarch64-static",
        binds_now=needs_binding_now("aarch64", (2, 31)),
    ),
}
SYSTEMS = HERE | ELSEWHERE | {"four-sites": System(probe_flags=("-DMAX_SITES=4",))}


@cache
def fixed_addresses():
    """The sanitizers of GCC 12 cannot cope with the address randomisation of recent kernels."""
    prefix = ["/usr/bin/setarch", platform.machine(), "-R"]
    return prefix if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0 else []


@dataclass
class Rig:
    system: System
    probe: Path
    driver: Path
    work: Path

    def compile(self, source, *flags, linked=True):
        output = Path(tempfile.mkdtemp(dir=self.work), "program")
        link = (f"-L{self.driver}", "-lcuda") if linked else ()
        words = "-std=gnu11", ROOT / "tests/probe" / source, *self.system.flags, *flags, *link, "-ldl"
        return compile_c(output, *words, compiler=self.system.compiler)

    def run(self, *command, **settings):
        """Return what it printed, and its scratch folder."""
        scratch = Path(tempfile.mkdtemp(dir=self.work))
        environment = {
            "LD_LIBRARY_PATH": self.driver,
            "LD_AUDIT": self.probe / REDIRECTOR,
            "LD_BIND_NOW": "1" if self.system.binds_now else "",
            "LEAKCOV_PROBE": self.probe / STAND_IN,
            "LEAKCOV_SCRATCH": scratch,
            "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",
        }
        if self.system.root:
            prefix = [require(self.system.emulator)] if self.system.emulator else []
        else:
            prefix = fixed_addresses()
        words = [*prefix, *map(str, command)]
        done = subprocess.run(words, env=environment | settings, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, ""), done
        return done.stdout, scratch

    def scratch_of(self, *command, **settings):
        ((path, header),) = headers(self.run(*command, **settings)[1])
        return path, header

    def capture_of(self, *command, **settings):
        return read_capture(*self.scratch_of(*command, **settings), {})


def build_rig(name, built, work):
    system, folder = SYSTEMS[name], built.with_name(f"rig-{name}")
    if system.root:
        require_file(system.root)
    needs_its_own_probe = system.probe_flags or system.compiler != "cc"

    def build():
        if needs_its_own_probe:
            compile_probe(folder, require(system.compiler), [], ["-O1", "-g1", *system.probe_flags])
        build_doubles(folder / "driver", *system.flags, compiler=system.compiler)

    build_once(folder, build)
    return Rig(system, folder if needs_its_own_probe else built / "probe", folder / "driver", work)
