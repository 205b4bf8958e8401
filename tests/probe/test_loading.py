"""Every way of reaching the driver leads through the stand-in, or is named and is no pass."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import MIB, build_doubles, compile_c


def leaked(capture):
    return sum(holding.total for holding in capture.holdings)


@pytest.mark.parametrize("flags", [(), ("-Wl,-z,now",), ("-fno-plt",)], ids=["lazy", "now", "no-plt"])
def test_a_program_that_links_the_driver(any_rig, flags):
    assert leaked(any_rig.capture_of(any_rig.compile("loading.c", "-DLINKED", *flags))) == 4 * MIB


@pytest.mark.parametrize("tag", ["--enable-new-dtags", "--disable-new-dtags"])
def test_a_program_with_an_rpath(rig, tag):
    program = rig.compile("loading.c", "-DLINKED", f"-Wl,-rpath,{rig.driver},{tag}")
    assert leaked(rig.capture_of(program, LD_LIBRARY_PATH="")) == 4 * MIB


def test_dlopen_by_any_name_and_cugetprocaddress_in_any_version_and_mode(any_rig):
    rig = any_rig
    program = rig.compile("loading.c", linked=False)
    files = ["libcuda.so.1", "libcuda.so", rig.driver / "libcuda.so.1", rig.driver / "libcuda.so"]
    ways = [("dlsym", file) for file in files]
    ways += [("look-up", files[0], version, flags) for version in (11030, 12000, 13000, 13090) for flags in (0, 1, 2)]
    assert {way: leaked(rig.capture_of(program, *way)) for way in ways} == dict.fromkeys(ways, 4 * MIB)


def test_a_script_that_resets_the_library_path(rig):
    script = f'LD_LIBRARY_PATH={rig.driver} exec "$0"'
    program = rig.compile("loading.c", "-DLINKED")
    assert leaked(rig.capture_of("/bin/sh", "-c", script, program, LD_LIBRARY_PATH="/nowhere")) == 4 * MIB


PRELOAD = """#include <dlfcn.h>
int cuMemAlloc_v2(void *out, long bytes) { return ((int (*)())dlsym(RTLD_NEXT, "cuMemAlloc_v2"))(out, 2 * bytes); }
"""


def test_the_users_own_preload_still_comes_first(rig, tmp_path):
    (tmp_path / "mine.c").write_text(PRELOAD)
    mine = compile_c(tmp_path / "mine.so", "-std=gnu11", "-shared", "-fPIC", tmp_path / "mine.c", "-ldl")
    program = rig.compile("loading.c", "-DLINKED")
    assert leaked(rig.capture_of("/usr/bin/env", f"LD_PRELOAD={mine}", program)) == 6 * MIB


def test_the_driver_that_comes_first_on_the_path_is_the_one_used(rig, tmp_path):
    """As a forward-compatibility driver does. A library for another processor is passed over."""
    for name in ("other", "compat"):
        (tmp_path / name).mkdir()
    (tmp_path / "other/libcuda.so.1").write_bytes(b"\x7fELF\x01\x01\x01" + bytes(1000))
    image = (rig.driver / "libcuda.so.1").read_bytes()
    (tmp_path / "compat/libcuda.so.1").write_bytes(image.replace(b"Test double", b"Newer build"))
    path = f"{tmp_path}/other:{tmp_path}/compat:{rig.driver}"
    capture = rig.capture_of(rig.compile("loading.c", "-DLINKED"), LD_LIBRARY_PATH=path)
    assert (leaked(capture), capture.devices[0].name) == (4 * MIB, "Newer build")


def test_a_plugin_that_starts_the_driver_under_the_loaders_lock_does_not_hang(rigs):
    rig = rigs("plain")
    capture = rig.capture_of(rig.compile("plugin.c"), rig.compile("plugin.c", "-DPLUGIN", "-shared", "-fPIC"))
    assert len(capture.devices) == 1


def test_a_process_that_never_touches_cuda_loads_no_driver(leakcov):
    ran = leakcov("audit", "--no-tool", "--out", "out", "--", "cat", "/proc/self/maps")
    assert ("libleakcov-redirect" in ran.stdout, "libcuda" in ran.stdout, "libleakcov.so" in ran.stdout) == (
        True,
        False,
        False,
    )


STORAGE = '__thread char own[40000] __attribute__((tls_model("initial-exec"))); char *use(void) { return own; }'


@pytest.mark.parametrize("is_script", [False, True])
def test_a_preloaded_library_with_much_thread_storage_still_loads(rigs, tmp_path, is_script):
    """As jemalloc has. The program keeps its arguments and its own tunables."""
    rig = rigs("plain")
    (tmp_path / "big.c").write_text(STORAGE)
    big = compile_c(tmp_path / "big.so", "-shared", "-fPIC", tmp_path / "big.c")
    script = tmp_path / "script"
    script.write_text('#!/bin/sh\ncase $#$GLIBC_TUNABLES in 1glibc.malloc.perturb=1:*) exec "$1";; esac; exit 1')
    script.chmod(0o755)
    command = [script] * is_script + [rig.compile("loading.c", "-DLINKED")]
    assert leaked(rig.capture_of(*command, LD_PRELOAD=big, GLIBC_TUNABLES="glibc.malloc.perturb=1")) == 4 * MIB


def test_a_profiler_finds_the_injection_variable_free(leakcov):
    """The profiler here is a shell under its name."""
    profiler = shutil.copy("/bin/sh", leakcov.folder / "ncu")
    script = 'echo "[$CUDA_INJECTION64_PATH]"; exec "$@"'
    program = leakcov.script("start(); alloc(2 * MIB)")
    ran = leakcov("audit", "--no-tool", "--out", "out", "--", profiler, "-c", script, "-", *program)
    assert (ran.stdout, ran.result["leaked_bytes"]) == ("[]\n", 2 * MIB)


def test_with_no_driver_the_program_sees_what_it_would_have(leakcov):
    body = "import ctypes\ntry: ctypes.CDLL('libcuda.so.1.absent')\nexcept OSError as error: print(error)"
    alone = subprocess.run([sys.executable, "-c", body], capture_output=True, text=True, check=True).stdout
    assert leakcov("audit", "--no-tool", "--out", "out", "--", sys.executable, "-c", body).stdout == alone


def test_an_old_driver_keeps_its_missing_calls_missing(leakcov):
    """It has what CUDA 11.8's has."""
    later = "cuLibrary*; cuKernel*; cuGreen*; cuMulticast*; cuFuncGetName; cuGetProcAddress_v2; cuCtxCreate_v4;"
    (leakcov.folder / "old.map").write_text(f"{{ local: {later} }};")
    old = build_doubles(leakcov.folder / "old", f"-Wl,--version-script={leakcov.folder / 'old.map'}")
    body = """
        print([hasattr(cuda, name) for name in ("cuGreenCtxCreate", "cuGetProcAddress_v2", "cuCtxCreate_v3")])
        start(), alloc(2 * MIB), launch(stack=8192)
    """
    ran = leakcov.audit(body, env={"LD_LIBRARY_PATH": str(old)})
    assert (ran.stdout, ran.result["leaked_bytes"], ran.result["unexplained_bytes"]) == (
        "[False, False, True]\n",
        2 * MIB,
        0,
    )
    assert "a kernel needs a stack of 8 KiB" in ran.items("retained")[0]["cause"]


NEW_CALLS = {
    "cuMemAllocOfTomorrow": "made('cuMemAllocOfTomorrow', c_size_t(64 * MIB))",
    "cuMemAlloc": """
        found = ctypes.CFUNCTYPE(ctypes.c_int, c_size_t, c_void_p, c_size_t)()
        cuda.cuGetProcAddress_v2(b"cuMemAlloc", byref(found), 14000, c_uint64(0), None)
        found(0, byref(c_uint64()), 64 * MIB)
    """.replace("\n        ", "\n"),
}


@pytest.mark.parametrize(("name", "call"), NEW_CALLS.items(), ids=["a new call", "a new signature"])
def test_an_allocating_call_that_the_probe_does_not_know_is_passed_on_and_reported(leakcov, name, call):
    ran = leakcov.audit(f"start()\n{call}")
    assert (ran.status, ran.result["unexplained_bytes"]) == (3, 64 * MIB)
    assert f"taken by {name}, which this leakcov does not know" in ran.result["reason"]


CHILD = "start(); free(alloc(2 * MIB))"
WAYS_ROUND = {
    "no auditor": ("del os.environ['LD_AUDIT']", "used the GPU without the probe"),
    "no folder": ("os.environ['LEAKCOV_SCRATCH'] += '/gone'", "could not make the probe's scratch file"),
}


@pytest.mark.parametrize(("change", "said"), WAYS_ROUND.values(), ids=WAYS_ROUND)
def test_a_child_that_gets_round_the_probe_is_named_and_is_no_pass(leakcov, change, said):
    child = leakcov.script(CHILD, name="child.py")
    ran = leakcov.audit(f"import subprocess; start(); {change}; subprocess.run({child!r}, check=True)")
    assert (ran.status, ran.result["program"]) == (3, "unknown")
    assert "process " in ran.result["reason"] and f") {said}" in ran.result["reason"]


def test_a_scratch_file_that_was_cleaned_away_is_no_pass(leakcov):
    ran = leakcov.audit("""
        import glob
        if os.fork() == 0:
            start(), alloc(2 * MIB), os._exit(0)
        os.wait(), [os.unlink(path) for path in glob.glob(os.environ["LEAKCOV_SCRATCH"] + "/*")], start()
    """)
    assert (ran.status, "was deleted; set TMPDIR" in ran.result["reason"]) == (3, True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_child_that_drops_root_is_named_and_is_not_disturbed(leakcov):
    ran = leakcov.audit("""
        import subprocess
        if os.fork() == 0:
            os.setuid(65534), subprocess.run("/bin/true", cwd="/"), start(), os._exit(0)
        os.wait(), start()
    """)
    assert (ran.status, "could not make the probe's scratch file" in ran.stderr, "ld.so" in ran.stderr) == (
        3,
        True,
        False,
    )


def test_the_probe_can_be_kept_in_a_folder_with_a_space_and_a_colon(leakcov, built):
    shutil.copytree(built / "probe", leakcov.folder / "a b:c/probe")
    assert leakcov.audit("start(); alloc(2 * MIB)", "--build-dir", "a b:c").result["leaked_bytes"] == 2 * MIB


@pytest.mark.parametrize("setting", ["DOUBLE_MIG", "DOUBLE_MPS", "DOUBLE_NEIGHBOUR"])
@pytest.mark.parametrize("flags", [(), ("-DLARGER_ENTRIES",)], ids=["usual", "driver 535"])
def test_nvml_gives_the_processs_own_figure(leakcov, setting, flags):
    driver = build_doubles(leakcov.folder / "driver", *flags)
    result = leakcov.audit("start(); alloc(8 * MIB)", env={setting: "1", "LD_LIBRARY_PATH": str(driver)}).result
    assert (result["meter"], result["measured_bytes"]) == ("process", 8 * MIB)
    assert result["gpu_uuid"].startswith("MIG-") == (setting == "DOUBLE_MIG")


def test_a_python_whose_frames_cannot_be_read_gets_a_note(leakcov, built):
    (leakcov.folder / "python.c").write_text('const char *Py_GetVersion(void) { return "3.99.0 (main)"; }')
    sources = leakcov.folder / "python.c", __file__.replace("test_loading.py", "loading.c")
    link = "-std=gnu11", "-DLINKED", "-rdynamic", f"-L{built / 'doubles'}", "-lcuda"
    ran = leakcov("audit", "--no-tool", "--out", "out", "--", compile_c(leakcov.folder / "app", *sources, *link))
    assert (ran.status, "Python 3.99 cannot be read" in ran.result["notes"][0]) == (1, True)
