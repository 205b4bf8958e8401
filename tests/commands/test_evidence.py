"""Evidence bundles. Their scripts run here against the driver double, and a hand-made CUPTI."""

import getpass
import re
import socket
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness.build.toolkit import find_toolkit
from harness.model.places import MEASURE
from tests.support import DOUBLES, MIB, ROOT, compile_c, require

START = "CUcontext c; CUdeviceptr p; cuInit(0); cuDevicePrimaryCtxRetain(&c, 0); cuCtxSetCurrent(c);"


def bundle_text(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def reproduce(leakcov, built):
    """Runs a bundle's script from its archive, in an empty folder, with a tool that reports nothing."""

    def run(archive, *arguments, then=""):
        with tarfile.open(archive) as packed:
            packed.extractall(leakcov.folder / "a stranger's folder", filter="data")
        (script,) = leakcov.folder.glob("a stranger's folder/*/reproduce.sh")
        tool = leakcov.folder / "printer"
        tool.write_text(f'#!/bin/sh\necho "========= LEAK SUMMARY: 0 bytes leaked in 0 allocations"\n{then}')
        tool.chmod(0o755)
        settings = {"TOOL": str(tool), "LIBRARY_PATH": str(built / "doubles"), "PYTHONPATH": ""}
        wrapper = leakcov.folder / "bin/nvcc"  # a script outside the toolkit, as distributions have
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(f'#!/bin/sh\nexec {find_toolkit().nvcc} "$@"\n')
        wrapper.chmod(0o755)
        settings |= {"PATH": f"{wrapper.parent}:{leakcov.environment['PATH']}", "CUDA_HOME": ""}
        ran = leakcov.other("sh", script, *arguments, env=settings)
        assert ran.status == 0, ran.said
        return ran.stdout

    return run


def test_the_recording_gives_one_bundle_for_each_bug_and_an_index(bare):
    assert bare("evidence", "--recorded", "--out", "out").status == 0
    report = (bare.out / "arrays-float/report.md").read_text()
    for words in (
        "breaks the tool's documented promise",
        'section "Leak Checking"',
        "First release affected: 2023.2.2. Last release affected: 2026.4.0.",
        "| The control | 0 B | 0 B |",
        "nvcc -g flat.c -o reproducer\n./reproducer\ncompute-sanitizer --leak-check full",
        "The same cause shows in 8 other programs",
        "1 of 1 runs",
    ):
        assert words in report
    assert "Updates in 2022.2" in (bare.out / "vmm-never-mapped/report.md").read_text()
    assert "Upgrade: 2026.4.0 did not show it" in (bare.out / "owners-children-at-once/report.md").read_text()
    for text in (path.read_text() for path in bare.out.glob("*/report.md")):
        to_file = ["Expected", "Actual", "Steps to reproduce", "Environment", "Impact", "Workaround"]
        explained = ["Why this is no bug of the driver or the tool", "What happens", "Remedy", "Steps to reproduce"]
        wanted = explained if text.startswith("# Nothing to file") else to_file
        assert re.findall("^## (.*)", text, re.MULTILINE)[: len(wanted)] == wanted
    assert "cannot show another" in (bare.out / "growth-cache/reproduce.sh").read_text()
    assert "5242880 bytes lie inside a pool" in (bare.out / "pools-arena-nvtx/reproduce.sh").read_text()
    bundles = {path.parent.name for path in bare.out.glob("*/report.md")}
    rows = [line for line in (bare.out / "index.md").read_text().splitlines() if "/report.md)" in line]
    assert (len(rows), bundles & {"arrays-half", "endings-abort", "runtime-malloc-fixed"}) == (len(bundles), set())
    with tarfile.open(bare.out / "vmm-never-mapped.tar.gz") as archive:
        assert {"never_mapped.c", "reproduce.sh", "report.md"} < {name.partition("/")[2] for name in archive.getnames()}


def test_the_report_in_the_manual_is_the_recordings(bare):
    bare("evidence", "--recorded", "green/create-destroy", "--out", "out")
    assert (bare.out / "green-create-destroy/report.md").read_text() in (ROOT / "docs/evidence.md").read_text()


def test_a_bundles_script_shows_the_miss_beside_its_control_without_leakcov(leakcov, reproduce):
    leakcov.run("-k", "vmm/never", "-k", "vmm/unmapped-not-released")
    assert "1 bundle written" in leakcov("evidence", "out", "--also", "out", "--out", "my bundles").stdout
    assert "2 of 2 runs" in (leakcov.folder / "my bundles/vmm-never-mapped/report.md").read_text()
    said = reproduce(leakcov.folder / "my bundles/vmm-never-mapped.tar.gz")
    assert "reported by the tool: 0 bytes\nlost, by the fall in free device memory: 67108864 bytes" in said
    assert [line.split() for line in said.splitlines()[-2:]] == [["control", "0", "0"], ["reproducer", "0", "67108864"]]
    assert "2 bundles written" in leakcov("evidence", "out", "--each-case", "--out", "each").stdout


def test_a_drivers_bundle_has_a_script_that_needs_no_tool(leakcov, reproduce):
    loop = "for (int i = 0; i < 16; i++) { CUgreenCtx g; cuGreenCtxCreate(&g, 0, 0, 0); cuGreenCtxDestroy(g); }"
    lost = 'size_t a, b, all; cuMemGetInfo(&a, &all); LOOP cuMemGetInfo(&b, &all); printf("lost: %zu bytes\\n", a - b);'
    body = f"{START} {lost.replace('LOOP', loop)}"
    (leakcov.folder / "green.c").write_text(f"#include <cuda.h>\n#include <stdio.h>\nint main(void) {{ {body} }}")
    leakcov.run("green.c")
    leakcov("evidence", "out", "--out", "bundles")
    said = reproduce(leakcov.folder / "bundles/own-green.tar.gz")
    assert ("LEAK SUMMARY" in said, said.split()[-2:]) == (False, ["reproducer", str(64 * MIB)])


def test_headers_sources_libraries_and_flags_travel_with_a_bundle(leakcov, reproduce):
    files = {
        "cases/case.toml": '[[case]]\nid = "mine/tree"\nclaim = "It leaks."\n[case.build]\n'
        'sources = ["main.c", "../src/take.cc"]\nflags = ["-I", "../inc", "-DNOTE=\\"a $b\\"", "-L../lib"]\n'
        'libraries = ["size", "m"]\ncompiler = "gcc"\n',
        "cases/main.c": '#include <outer.h>\nint main(void) { printf("%s\\nlost: %d bytes\\n", NOTE, take()); }\n',
        "src/take.cc": f'#include "../inc/outer.h"\nint take() {{ {START} cuMemAlloc(&p, size()); return size(); }}\n',
        "inc/outer.h": '#include "deep/inner.h"\n#ifdef __cplusplus\nextern "C"\n#endif\nint take(), size();\n',
        "inc/deep/inner.h": "#include <cuda.h>\n#include <stdio.h> /* caf\xe9 */\n",
        "lib/size.c": "int size(void) { return 4 << 20; }\n",
    }
    for name, text in files.items():
        (leakcov.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (leakcov.folder / name).write_text(text, encoding="latin-1")
    compile_c(leakcov.folder / "lib/libsize.so", "-shared", "-fPIC", leakcov.folder / "lib/size.c")
    assert leakcov.run("cases/case.toml").result["leaked_bytes"] == 4 * MIB
    leakcov("evidence", "out", "--out", "bundles")
    assert b"caf\xe9" in (leakcov.folder / "bundles/mine-tree/inc/deep/inner.h").read_bytes()
    assert reproduce(leakcov.folder / "bundles/mine-tree.tar.gz").split()[-3:] == ["reproducer", "0", str(4 * MIB)]


def test_headers_that_flags_name_travel_and_a_data_file_is_said_to_be_missing(leakcov, reproduce):
    files = {
        "case.toml": '[[case]]\nid = "mine/x"\nclaim = "It leaks."\nsource = "main.c"\nargs = ["--in=mesh.dat"]\n'
        """build = { flags = ["-include", "forced.h", '-DNAMED="named.h"', "-lm"] }\n""",
        "main.c": f"#include <cuda.h>\n#include NAMED\nint main(int n, char **v) {{ {START}\n"
        'int size = pow(n, POWER); cuMemAlloc(&p, size); printf("lost: %d bytes\\n", size); }\n',
        "forced.h": "#include <math.h>\n#include <stdio.h>\n",
        "named.h": "#define POWER 22\n",
        "mesh.dat": "",
    }
    for name, text in files.items():
        (leakcov.folder / name).write_text(text)
    leakcov.run("case.toml")
    assert "its bundle lacks mesh.dat" in leakcov("evidence", "out", "--out", "bundles").stderr
    assert reproduce(leakcov.folder / "bundles/mine-x.tar.gz").split()[-3:] == ["reproducer", "0", str(4 * MIB)]


def test_mpi_evidence_gives_the_launchers_line_and_each_ranks_figures(leakcov, reproduce):
    require("mpicc")
    (leakcov.folder / "ranks.c").write_text(
        "#include <cuda.h>\n#include <mpi.h>\n#include <stdio.h>\n"
        f"int main(void) {{ int r; MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &r); {START}\n"
        'cuMemAlloc(&p, (r + 1) << 21); printf("lost: %d bytes\\n", (r + 1) << 21); return MPI_Finalize(); }\n'
    )
    leakcov.run("ranks.c", "--ranks", "2")
    leakcov("evidence", "out", "--out", "bundles")
    assert " -n 2 ./reproducer" in (leakcov.folder / "bundles/own-ranks-2-ranks/report.md").read_text()
    rows = reproduce(leakcov.folder / "bundles/own-ranks-2-ranks.tar.gz").splitlines()[-2:]
    assert [row.split()[2:] for row in rows] == [["0", "0", str(2 * MIB)], ["1", "0", str(4 * MIB)]]


def test_a_source_that_has_changed_is_not_taken_on_a_runs_word(leakcov):
    (leakcov.folder / "one.c").write_text(f"#include <cuda.h>\nint main(void) {{ {START} cuMemAlloc(&p, 1); }}\n")
    leakcov.run("one.c")
    (leakcov.folder / "one.c").write_text("private")
    assert "--cases" in leakcov("evidence", "out", "--out", "bundles").stderr
    assert not (leakcov.folder / "bundles/own-one/one.c").exists()


@pytest.mark.parametrize(
    ("story", "lost"),
    [("c a", 1), ("c a a f", 1), ("c a d", 1), ("c a d c a", 2), ("c c a d", 1), ("c a f d", 0)],
)
def test_the_meter_reads_until_the_last_context_ends(tmp_path, story, lost):
    """A context is (c)reated or (d)estroyed, and a block of 64 MiB is (a)llocated or (f)reed."""
    include = f"-I{find_toolkit().include('cupti.h')}"
    library = compile_c(tmp_path / "libcuda.so.1", "-shared", "-fPIC", include, DOUBLES / "cupti.c")
    (tmp_path / "libnvidia-ml.so.1").symlink_to(library)
    app = compile_c(tmp_path / "app", "-Wall", "-Werror", "-U_GNU_SOURCE", include, MEASURE, library)
    subprocess.run([app, *story.split()], cwd=tmp_path, env={"LD_LIBRARY_PATH": str(tmp_path)}, check=True)
    assert int(next(tmp_path.glob("lost.*")).read_text()) == lost * 64 * MIB


def test_a_crash_under_the_tool_alone_is_evidence_and_claims_no_miss(leakcov):
    leakcov.run("-k", "driver/mem-alloc", tool="fragile")
    leakcov("evidence", "out", "--out", "bundles")
    report = (leakcov.folder / "bundles/driver-mem-alloc/report.md").read_text()
    assert ("fails only under the tool" in report, "missed in" in report) == (True, False)


def test_a_crashs_script_tries_until_it_crashes_and_ends_the_deserted_program(leakcov, reproduce):
    leakcov.run("-k", "vmm/never-mapped", "-k", "vmm/never-mapped-fixed", tool="fragile")
    leakcov("evidence", "out", "vmm/never-mapped", "--out", "bundles")
    crashes_on_the_third = """
        echo >>tries; [ $(wc -l <tries) = 3 ] || exit 0
        sleep 600 & echo $! >deserted; kill -SEGV $$
    """
    said = reproduce(leakcov.folder / "bundles/vmm-never-mapped.tar.gz", then=crashes_on_the_third)
    assert "control" not in said  # it crashed too
    assert "reproducer: it failed under the tool in try 3 of 10" in said
    assert said.splitlines()[-1].split()[3:5] == ["status", "139"]
    state = Path("/proc", next(leakcov.folder.glob("*/*/deserted")).read_text().strip(), "stat")
    assert not state.exists() or ") Z " in state.read_text()


def test_an_audits_bundle_has_no_source_and_nothing_private(leakcov):
    secret = {"API_TOKEN": "s3cr3t-Value-123"}
    leakcov.audit("start(); alloc(8 * MIB)  # my source", tool="honest", env=secret)
    private = [
        f"{Path.home()}/app",
        f"on {socket.gethostname()} ",
        f"by {getpass.getuser()} ",
        str(leakcov.folder),
        *secret.values(),
    ]
    with next(leakcov.out.glob("records/audit/*/*/compute*/0/tool.log")).open("a") as file:
        file.write("\n".join(private) + "\n")
    leakcov("evidence", "out", "--out", "bundles", env=secret)
    text = bundle_text(next((leakcov.folder / "bundles").glob("*/")))
    assert "app.py:2" in text
    assert [words for words in [*private, "my source"] if words in text] == []
