"""Command lines for compilers that CI does not have. The nvc and the flang here are hand-made stand-ins."""

import json

import pytest

from harness.build import recipes
from harness.build.compilers import Choices
from harness.build.toolkit import Toolkit
from harness.model.cases import Language
from harness.model.errors import MissingError
from tests.support import require

FAKE = """#!/bin/sh
[ "$1" = --version ] && echo "nvc 99.1" && exit
echo "$@" >> "$0.calls"
: > product
"""


@pytest.fixture
def nvc(bare, builder):
    (bare.folder / "bin").mkdir()
    for name in ("nvc", "nvc++", "nvfortran"):
        (bare.folder / "bin" / name).write_text(FAKE)
        (bare.folder / "bin" / name).chmod(0o755)
    bare.environment["PATH"] = f"{bare.folder / 'bin'}:{bare.environment['PATH']}"
    return bare.folder / "bin"


def test_nvc_is_preferred_and_gets_its_own_flags(bare, nvc):
    assert (
        bare(
            "build", "--strict", "-k", "openacc/acc-malloc", "-k", "openacc/fortran", "--arch", "sm_80", "--arch", "9.0"
        ).status
        == 0
    )
    for name in ("nvc", "nvfortran"):
        assert "-acc=gpu -gpu=cc80,cc90,nordc,debug -cuda" in (nvc / f"{name}.calls").read_text()


@pytest.mark.parametrize("wrapper", ["mpicc.openmpi", "mpicc.mpich"])
def test_the_mpi_wrapper_calls_the_openacc_compiler(bare, nvc, wrapper):
    assert bare("build", "--strict", "-k", "mpi/every-rank", "--mpicc", require(wrapper)).status == 0
    assert "-lmpi" in (nvc / "nvc.calls").read_text()


def test_the_hpc_sdk_is_found_through_its_own_variable(bare, nvc):
    (bare.folder / "sdk/compilers").mkdir(parents=True)
    nvc = nvc.rename(bare.folder / "sdk/compilers/bin")
    assert (
        bare("build", "--strict", "-k", "openacc/acc-malloc", env={"NVHPC_ROOT": str(bare.folder / "sdk")}).status == 0
    )
    assert "-static-nvidia" not in (nvc / "nvc.calls").read_text()


def test_with_cc_set_to_nvc_the_probe_is_still_built_by_gcc(bare, nvc):
    assert bare("build", "-k", "canary", env={"CC": "nvc"}).status == 0
    assert not (nvc / "nvc.calls").exists()


@pytest.mark.parametrize(
    ("name", "text", "options", "compiler", "flag"),
    [
        ("k.cuf", "end", [], "nvfortran", "-cuda"),
        ("m.cc", "#pragma omp target", ["--omp-compiler", "nvc"], "nvc++", "-mp=gpu"),
        ("a.f", "c$acc parallel", [], "nvfortran", "-acc=gpu"),
    ],
)
def test_a_source_goes_to_the_compiler_of_its_language(bare, nvc, name, text, options, compiler, flag):
    (bare.folder / name).write_text(text)
    bare("run", name, *options)
    assert flag in (nvc / f"{compiler}.calls").read_text().split()


def test_the_self_test_never_says_that_an_untried_assumption_holds(bare, nvc):
    ran = bare("doctor", "--self-test", "--json")
    assert (ran.status, {trial["holds"] for trial in json.loads(ran.stdout)}) == (3, {None})


def test_a_missing_compiler_skips_its_cases_and_says_so(bare, builder):
    ran = bare("build", "--strict", "-k", "openacc/acc-malloc", "--acc-compiler", "no-such-cc")
    assert (ran.status, "skipped openacc/acc-malloc: needs the OpenACC compiler no-such-cc" in ran.stdout) == (3, True)


def test_kernels_are_built_for_the_chosen_architecture_with_ptx_for_later_ones(bare):
    assert bare("build", "-k", "local/8-kib", "--arch", "sm_86", "--build-dir", "a b é").status == 0
    command = json.loads((bare.folder / "a b é/bin/local/array-cu.json").read_text())["command"]
    assert [word.rpartition("=")[2] for word in command if "gencode" in word] == ["sm_86", "compute_86"]


def _toolkit(folder, version):
    for part in ("include", "nvvm/libdevice"):
        (folder / part).mkdir(parents=True)
    (folder / "include/cuda.h").write_text(f"#define CUDA_VERSION {version}\n")


def _flang(folder, llvm, takes):
    for name, version in {"chosen": 12060, "other 12": 12080, "other 13": 13000}.items():
        _toolkit(folder / name, version)
    for part in ("bin", "lib"):
        (folder / part).mkdir()
    (folder / "lib/libomptarget.so").touch()
    flang = folder / "bin/flang"
    answer = f"flang version {llvm}.1.0\nFound CUDA installation: {folder / takes}, version "
    flang.write_text(f"#!/bin/sh\necho '{answer}'\n")
    flang.chmod(0o755)
    return flang


def _recipe(flang, folder):
    """The user has chosen the toolkit in `chosen`, which is CUDA 12."""
    return recipes.openmp(str(flang), Toolkit((folder / "chosen",), None), Choices(), Language.FORTRAN)


def test_flang_builds_nothing_with_a_toolkit_whose_code_it_cannot_load(tmp_path):
    with pytest.raises(MissingError, match=r"an include folder in .*/chosen: flang takes .*/other 13,"):
        _recipe(_flang(tmp_path, 19, "other 13"), tmp_path)


@pytest.mark.parametrize(("llvm", "takes"), [(19, "chosen"), (19, "other 12"), (21, "other 13")])
def test_flang_may_take_any_toolkit_whose_code_it_can_load(tmp_path, llvm, takes):
    assert _recipe(_flang(tmp_path, llvm, takes), tmp_path).environment["PATH"].startswith(f"{tmp_path}/chosen/bin:")


@pytest.mark.parametrize("llvm", [19, 21])
def test_any_llvm_needs_a_toolkit_that_names_its_version(tmp_path, llvm):
    flang = _flang(tmp_path, llvm, "chosen")
    (tmp_path / "chosen/include/cuda.h").unlink()
    with pytest.raises(MissingError, match=r"needs cuda\.h"):
        _recipe(flang, tmp_path)
