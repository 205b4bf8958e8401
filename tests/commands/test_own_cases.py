"""Users' own reproducers, in each language and in each way of naming them."""

import json

import pytest

from harness.assets import Entry
from harness.build.sources import Sources
from harness.model.cases import Build, Case
from tests.support import MIB, compile_c, require

LEAKY = (
    "#include <cuda.h>\nint main(void) { CUcontext c; CUdeviceptr p; cuInit(0);"
    " cuDevicePrimaryCtxRetain(&c, 0); cuCtxSetCurrent(c); return cuMemAlloc(&p, MIB << 20); }\n"
)
CASE = '[[case]]\nid = "mine/{}"\nclaim = "It leaks."\n'
EVERYTHING = """
#include <cuda.h>
#include <cuda_runtime.h>
#include <mpi.h>
#include <nvToolsExt.h>
#include <openacc.h>
int main(int argc, char **argv) { void *p; CUdeviceptr q; float a[9]; MPI_Init(&argc, &argv); nvtxRangePushA("x");
#pragma acc data copy(a)
{ cudaMalloc(&p, 1); cuMemAlloc(&q, 1); } return MPI_Finalize(); }
"""
VECTOR = "#include <vector>\nint main() { std::vector<int> v(9); int *p = v.data();\n"
FORTRAN = "program p\nuse mpi\nreal a(9)\ninteger e\ncall MPI_Init(e)\n"
SOURCES = {
    "all.c": (EVERYTHING, "mpicc"),
    "acc.cxx": (VECTOR + "#pragma acc enter data copyin(p[0:9])\n}", "g++"),
    "ranks.F90": (FORTRAN + "!$acc enter data create(a)\nend", "mpifort"),
    "fixed.f": ("      real a(9)\nc$acc enter data create(a)\n      end\n", "gfortran"),
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def compile_command(ran):
    job = json.loads((ran.out / "manifest.json").read_text())["jobs"][-1]
    assert "error" not in job, job["error"]
    return job.get("compile_first", []), job["compile_command"]


@pytest.mark.parametrize("name", SOURCES)
def test_a_lone_source_is_built_with_what_its_text_needs(builder, name):
    text, compiler = SOURCES[name]
    require(compiler)
    write(builder.folder, {name: text})
    command = compile_command(builder("run", name, "--out", "out"))[1]
    assert (compiler in command, "-fopenacc" in command) == (True, True)


def test_kernels_and_fortran_make_one_program(builder):
    require("gfortran")
    write(
        builder.folder,
        {
            "k.cu": '__global__ void k() {}\nextern "C" void go_() { k<<<1, 1>>>(); }',
            "m.f90": "call go()\nend",
            "c.toml": CASE.format("mixed") + 'source = "m.f90"\nbuild = { sources = ["k.cu"] }',
        },
    )
    (first,), last = compile_command(builder("run", "c.toml", "--arch", "90", "--out", "out"))
    assert (first[0], first[-3:], last[0], "part-1.o" in last) == ("nvcc", ["k.cu", "-o", "part-1.o"], "gfortran", True)


def test_a_lone_source_is_run_and_judged_with_no_other_case(leakcov):
    write(leakcov.folder, {"my leak.c": "\ufeff" + LEAKY.replace("MIB", "2").replace("\n", "\r\n")})
    ran = leakcov.run("my leak.c")
    assert (ran.status, ran.result["case"], ran.result["leaked_bytes"]) == (1, "own/my_leak", 2 * MIB)
    assert "nothing.cu: No such file" in leakcov.run("nothing.cu").stderr


def test_one_source_with_two_sets_of_flags_is_two_programs(leakcov):
    cases = (CASE.format(mib) + f'source = "a.c"\nbuild = {{ flags = ["-DMIB={mib}"] }}\n' for mib in (2, 4))
    write(leakcov.folder, {"a.c": LEAKY, "c.toml": "".join(cases)})
    assert [result["leaked_bytes"] for result in leakcov.run("c.toml").results] == [2 * MIB, 4 * MIB]


def test_one_source_with_the_headers_of_two_folders_is_two_programs(leakcov):
    write(leakcov.folder, {"main.c": "#include <size.h>\n" + LEAKY})
    for size in (2, 4):
        case = CASE.format(size) + 'source = "../main.c"\nbuild = { flags = ["-I."] }'
        write(leakcov.folder, {f"{size}/c.toml": case, f"{size}/size.h": f"#define MIB {size}"})
    assert [r["leaked_bytes"] for r in leakcov.run("2/c.toml", "4/c.toml").results] == [2 * MIB, 4 * MIB]


@pytest.mark.parametrize(
    ("include", "flags"),
    [
        ("", ["-include", "inc/size.h"]),
        ("#include HEADER", ['-DHEADER="inc/size.h"']),
        ("#include <size.h>", ["-I{here}/inc"]),
        ("", ["-include", "{here}/inc/size.h"]),
        ('#include "{here}/inc/size.h"', []),
        ("#include <{here}/inc/size.h>", []),
    ],
)
def test_a_change_to_a_header_builds_the_program_again(leakcov, include, flags):
    listed = json.dumps([flag.format(here=leakcov.folder) for flag in flags])
    case = CASE.format("x") + f'source = "main.c"\nbuild = {{ flags = {listed} }}'
    write(leakcov.folder, {"main.c": f"{include.format(here=leakcov.folder)}\n{LEAKY}", "c.toml": case})
    for size in (2, 4):
        write(leakcov.folder, {"inc/size.h": f"#define MIB {size}"})
        assert leakcov.run("c.toml").result["leaked_bytes"] == size * MIB


def test_a_change_to_an_installed_archive_builds_the_program_again(leakcov):
    flags = json.dumps([f"-L{leakcov.folder}", "-lsize"])
    case = CASE.format("x") + f'source = "main.c"\nbuild = {{ flags = {flags} }}'
    write(leakcov.folder, {"main.c": f"extern int MIB;\n{LEAKY}", "c.toml": case})
    for size in (2, 4):
        write(leakcov.folder, {"size.c": f"int MIB = {size};"})
        leakcov.other("ar", "r", "libsize.a", compile_c(leakcov.folder / "size.o", "-c", leakcov.folder / "size.c"))
        assert leakcov.run("c.toml").result["leaked_bytes"] == size * MIB


@pytest.mark.parametrize(
    ("typed", "flags", "libraries"),
    [
        ("-lm -lineinfo -l cufft", "-lineinfo", ["m", "cufft"]),
        ("-Xlinker -lm", "-Xlinker -lm", []),
        ("-Wl,--whole-archive -lmesh -Wl,--no-whole-archive", "-Wl,--whole-archive -lmesh -Wl,--no-whole-archive", []),
    ],
)
def test_libraries_among_the_flags_come_last_unless_their_place_may_matter(tmp_path, typed, flags, libraries):
    case = Case("mine/x", "It leaks.", "main.c", build=Build(flags=tuple(typed.split())))
    tree = Sources(Entry(case, tmp_path / "main.c"))
    assert (tree.flags, tree.libraries) == (flags.split(), libraries)


def test_a_program_that_is_already_built_is_a_case(leakcov, built):
    write(leakcov.folder, {"a.c": LEAKY, "c.toml": CASE.format("built") + 'program = "app"'})
    compile_c(leakcov.folder / "app", leakcov.folder / "a.c", "-DMIB=6", f"-L{built / 'doubles'}", "-lcuda")
    assert leakcov.run("c.toml").result["leaked_bytes"] == 6 * MIB
    leakcov("evidence", "out", "--out", "bundles")
    assert "sh reproduce.sh PROGRAM" in (leakcov.folder / "bundles/mine-built/report.md").read_text()


def test_a_case_that_this_gpu_cannot_run_is_skipped_in_its_own_words(leakcov):
    write(
        leakcov.folder, {"a.c": '#include <cuda.h>\n#include <stdio.h>\nint main() { puts("no NVLink"); return 77; }'}
    )
    result = leakcov.run("a.c").result
    assert (result["finding"], result["reason"]) == ("skipped", "no NVLink")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("", "needs `source`, `build.sources` or `program`"),
        ('source = "a.c"\nprogram = "sh"', "already built"),
        ('program = "a.c"', "a.c is not an executable file"),
        ('build = { sources = ["a.c", "b.c"] }', "b.c is not a file"),
        ('build = { source = ["a.c"] }', "unknown field `source`"),
    ],
)
def test_a_case_that_cannot_be_built_says_why(bare, keys, said):
    write(bare.folder, {"a.c": "", "c.toml": CASE.format("bad") + keys})
    ran = bare("list", "--cases", "c.toml")
    assert (ran.status, said in ran.stderr) == (2, True)


def test_a_case_that_ends_itself_with_sigterm_still_has_its_leak(leakcov):
    leakcov.script("start(); alloc(4 * MIB); os.kill(os.getpid(), 15)")
    case = 'id = "own/term"\nclaim = "It dies."\nsource = "app.py"\nleaks = [{ bytes = 4194304 }]\ncrashes = true'
    (leakcov.folder / "cases.toml").write_text(f"[[case]]\n{case}")
    ran = leakcov.run("--cases", "cases.toml", "-k", "own/term")
    (result,) = (result for result in ran.results if result["case"] == "own/term")
    assert (result["leaked_bytes"], result["checks"][0]["outcome"]) == (4 << 20, "skipped")
