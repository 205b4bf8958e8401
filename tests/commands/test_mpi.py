"""Real launchers, with the driver double in each rank."""

import shutil
import sys

import pytest

from harness.model.reasons import Why
from harness.record.launching.launchers import as_typed, custom
from harness.record.launching.ranks import place_from
from tests.support import MIB, compile_c, require, says

PROGRAM = """
#include <cuda.h>
#include <mpi.h>
#include <signal.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    int rank;
    CUcontext context;
    CUdeviceptr block;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    cuMemAlloc(&block, 8 << 20);
    if (*argv[1] == 'o' && rank != 1) cuMemFree(block);
    MPI_Barrier(MPI_COMM_WORLD);
    if (*argv[1] == 'a' && rank == 1) MPI_Abort(MPI_COMM_WORLD, 1);
    if (*argv[1] == 'c' && rank == 1) raise(SIGKILL);
    if (*argv[1] == 'h' && rank == 1) pause();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
"""
ROOT_IS_FINE = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def build_with(leakcov, built, flavour):
    require(f"mpicc.{flavour}")
    (leakcov.folder / "app.c").write_text(PROGRAM)
    return compile_c(
        leakcov.folder / "app",
        leakcov.folder / "app.c",
        f"-L{built / 'doubles'}",
        "-lcuda",
        compiler=f"mpicc.{flavour}",
    )


def put_on_path(leakcov, flavour):
    (leakcov.folder / "bin").mkdir()
    (leakcov.folder / "bin/mpirun").write_text(f'#!/bin/sh\nexec {require(f"mpirun.{flavour}")} "$@"\n')
    (leakcov.folder / "bin/mpirun").chmod(0o755)
    leakcov.environment["PATH"] = f"{leakcov.folder / 'bin'}:{leakcov.environment['PATH']}"


@pytest.fixture(params=["openmpi", "mpich"])
def flavour(request):
    return request.param


@pytest.fixture
def app(leakcov, built, flavour):
    put_on_path(leakcov, flavour)
    return build_with(leakcov, built, flavour)


def verdicts(ran):
    return [(r["rank"], r["world_size"], r["finding"], r["program"], r["leaked_bytes"]) for r in ran.results]


ONE_LEAKS = [(0, 3, "clean", "ok", 0), (1, 3, "missed", "leaks", 8 * MIB), (2, 3, "clean", "ok", 0)]


def test_each_rank_has_its_own_verdict_and_equal_ranks_fold(leakcov, app):
    ran = leakcov("audit", "--ranks", 3, "--tool", leakcov.tool("honest"), "--out", "out", "--", app, "one")
    assert (ran.status, verdicts(ran), len(ran.junit)) == (1, ONE_LEAKS, 6)
    assert "preflight: ranks 0-2 on" in ran.stderr
    assert ran.stderr.index("rank 1 of 3") < ran.stderr.index("ranks 0, 2 of 3")
    assert all(result["host"] and result["gpu_uuid"] for result in ran.results)


def outside(flavour):
    require(f"mpirun.{flavour}")
    return [f"mpirun.{flavour}", *(["--oversubscribe"] if flavour == "openmpi" else []), "-n", "3"]


def test_passes_under_an_outside_launcher_merge_to_the_same_findings(leakcov, app, flavour):
    launcher = outside(flavour)
    for name, options in (("probe", []), ("tool", ["--tool", leakcov.tool("honest")])):
        ran = leakcov(
            "audit", "--pass", name, *options, "--out", "a", "--", app, "one", prefix=launcher, env=ROOT_IS_FINE
        )
        assert ran.status == 0, ran.said
    assert verdicts(leakcov("report", "a", "--out", "whole")) == ONE_LEAKS

    # As if rank 2 had run on a node with a disk of its own.
    shutil.copytree(leakcov.folder / "a", leakcov.folder / "b", ignore=shutil.ignore_patterns("0", "1", "canary"))
    for folder in list((leakcov.folder / "a").rglob("2")):
        shutil.rmtree(folder)
    assert verdicts(leakcov("report", "b", "a", "--out", "joined")) == ONE_LEAKS
    part = leakcov("report", "a", "--out", "part")
    assert verdicts(part)[2] == (2, 3, "inconclusive", "unknown", None)
    assert "left no record" in part.stdout


@pytest.mark.parametrize("trouble", ["abort", "crash", "hang"])
def test_one_ranks_trouble_costs_no_rank_its_record(leakcov, app, trouble):
    ran = leakcov("audit", "--ranks", 3, "--no-tool", "--timeout", 8, "--out", "out", "--", app, trouble)
    assert [(result["program"], result["measured_bytes"]) for result in ran.results] == [("failed", 8 * MIB)] * 3
    assert (ran.status, leakcov.strays()) == (3, [])
    assert "passed" not in ran.junit.values()


@pytest.mark.parametrize("trouble", ["abort", "crash"])
def test_an_outside_launcher_that_kills_the_ranks_leaves_their_leaks_on_record(leakcov, app, flavour, trouble):
    """Symbols are made slow, so that `report` starts while the killed ranks' records are being sealed."""
    (leakcov.folder / "bin/addr2line").write_text("#!/bin/sh\nsleep 6\n")
    (leakcov.folder / "bin/addr2line").chmod(0o755)
    leakcov("audit", "--pass", "probe", "--out", "a", "--", app, trouble, prefix=outside(flavour), env=ROOT_IS_FINE)
    ran = leakcov("report", "a", "--out", "merged")
    assert [(result["program"], result["leaked_bytes"]) for result in ran.results] == [("failed", 8 * MIB)] * 3
    assert (ran.status, leakcov.strays()) == (3, [])


def test_ranks_get_the_search_paths_that_the_users_own_mpirun_would_give(leakcov, flavour):
    """Called by its full path, Open MPI's launcher puts its own folders first, and so picks another `python3`."""
    (leakcov.folder / "bin").mkdir()
    (leakcov.folder / "bin/mpirun").symlink_to(require(f"mpirun.{flavour}"))
    paths = {"PATH": f"{leakcov.folder}/first:{leakcov.folder}/bin:{leakcov.environment['PATH']}"}
    program = ["sh", "-c", 'echo "$PATH $LD_LIBRARY_PATH"']
    if flavour == "mpich":  # its launcher looks for its helper beside the link
        (leakcov.folder / "bin/hydra_pmi_proxy").symlink_to(require("hydra_pmi_proxy"))
    ran = leakcov("audit", "--ranks", 1, "--no-tool", "--out", "out", "--", *program, env=paths)
    assert ran.stdout == f"{paths['PATH']} {leakcov.environment['LD_LIBRARY_PATH']}\n"


@pytest.mark.parametrize("through_script", [False, True])
def test_a_program_built_for_another_mpi_is_caught(leakcov, built, through_script):
    put_on_path(leakcov, "mpich")
    app = build_with(leakcov, built, "openmpi")
    command = ["sh", "-c", f"{app} one"] if through_script else [app, "one"]
    ran = leakcov("audit", "--ranks", 2, "--no-tool", "--out", "out", "--", *command, env=ROOT_IS_FINE)
    assert (ran.status, "built for another MPI" in ran.stderr) == (3, True), ran.said


@pytest.mark.parametrize("aborting", ["0", "2", "012"])
@pytest.mark.parametrize("stated", [[], ["--ranks", 3]], ids=["size-unstated", "size-stated"])
def test_an_mpi4py_that_aborts_in_any_rank_does_not_stop_the_audit(leakcov, built, aborting, stated):
    """The hand-made mpi4py aborts last, so that the other ranks' answers always arrive."""
    (leakcov.folder / "site").mkdir()
    (leakcov.folder / "site/mpi4py.py").write_text(
        f"import os, time\nif os.environ['PMI_RANK'] in {aborting!r}:\n    time.sleep(1)\n    os._exit(1)\n"
    )
    (leakcov.folder / "launch").write_text(f'#!/bin/sh\nexec {require("mpirun.mpich")} -n 3 "$@"\n')
    (leakcov.folder / "launch").chmod(0o755)
    leakcov.environment["PYTHONPATH"] += f":{leakcov.folder / 'site'}"
    app = build_with(leakcov, built, "mpich")
    ran = leakcov("audit", "--launcher", "./launch", *stated, "--out", "out", "--", app, "one")
    assert "preflight: ranks 0-2 on" in ran.stderr
    assert [(result["world_size"], result["program"]) for result in ran.results] == [(3, "ok"), (3, "leaks"), (3, "ok")]


def test_a_launcher_that_starts_the_wrong_world_is_caught(leakcov):
    ran = leakcov.audit("start()", "--launcher", "env", "--ranks", "4")
    assert (ran.status, "a world size of 4 was expected" in ran.stderr) == (3, True)


def test_ranks_that_share_a_gpu_get_no_pass_without_a_meter_of_their_own(leakcov, app):
    ran = leakcov("audit", "--ranks", 2, "--no-tool", "--out", "out", "--", app, "one", env={"DOUBLE_NO_NVML": "1"})
    assert [(result["program"], result["measured_bytes"]) for result in ran.results] == [
        ("unknown", None),
        ("leaks", None),
    ]
    assert (ran.status, "passed" in ran.junit.values()) == (1, False)


def test_the_python_cases_run_at_several_world_sizes(leakcov):
    require("mpirun")
    ran = leakcov.run("-k", "mpi/python-staircase", "--ranks", 1, "--ranks", 3)
    assert [result["leaked_bytes"] // (16 * MIB) for result in ran.results] == [1, 1, 2, 3]
    assert {result["finding"] for result in ran.results} == {"missed"}


@pytest.mark.parametrize(
    "variables",
    [
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("PALS_RANKID", "PMI_SIZE"),
        ("JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"),
        ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
        ("SLURM_PROCID", "SLURM_NTASKS"),
        ("RANK", "WORLD_SIZE"),
    ],
)
def test_each_launchers_rank_variable_is_read_before_slurms(leakcov, variables):
    settings = {"SLURM_PROCID": "0", "SLURM_NTASKS": "9", "LOCAL_RANK": "0"} | dict(
        zip(variables, ("1", "2"), strict=True)
    )
    assert place_from(settings)[:2] == (1, 2)
    leakcov.audit("start(); alloc(2 * MIB)", "--pass", "probe", env=settings)
    assert [result["leaked_bytes"] for result in leakcov("report", "out", "--out", "out").results] == [None, 2 * MIB]
    assert leakcov.audit("start()", "--pass", "probe", env=settings).status == 2


def test_a_pmix_rank_is_read_and_needs_the_size_to_be_given(leakcov):
    assert "--ranks" in leakcov.audit("start()", "--pass", "probe", env={"PMIX_RANK": "1"}).stderr
    for rank in "01":
        leakcov.audit(f"start(); alloc({rank} * MIB + MIB)", "--pass", "probe", "--ranks", 2, env={"PMIX_RANK": rank})
    assert [result["leaked_bytes"] for result in leakcov("report", "out", "--out", "out").results] == [MIB, 2 * MIB]


def test_two_writers_of_one_rank_are_an_error(leakcov):
    assert [leakcov.audit("start()", "--pass", "probe").status for _ in range(2)] == [0, 2]
    assert leakcov("report", "out", "--out", "out").status == 3


def test_ranks_of_different_launches_do_not_make_one_run(leakcov):
    for rank in "01":
        step = {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": "2", "SLURM_JOB_ID": "5", "SLURM_STEP_ID": rank}
        leakcov.audit("start()", "--pass", "probe", env=step)
    ran = leakcov("report", "out", "--out", "out")
    assert (ran.status, says(ran.stdout, Why.MIXED_LAUNCHES)) == (3, True)


def test_real_torchrun_gives_each_worker_its_rank(leakcov):
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--no-python"
    leakcov.audit("start(); alloc(MIB << int(os.environ['RANK']))", "--pass", "probe", prefix=torchrun)
    assert [result["leaked_bytes"] for result in leakcov("report", "out", "--out", "out").results] == [MIB, 2 * MIB]


@pytest.mark.parametrize(("nodes", "status"), [(1, 0), (2, 3)])
def test_workers_on_other_nodes_keep_an_audit_from_passing(leakcov, nodes, status):
    worker = "env", "RANK=0", "LOCAL_RANK=0", "LOCAL_WORLD_SIZE=4", f"WORLD_SIZE={4 * nodes}"
    assert leakcov("audit", "--no-tool", "--out", "out", "--", *worker, *leakcov.script("start()")).status == status


@pytest.mark.parametrize(("how", "leaked"), [("one", [0, 8, 0]), ("crash", [8, 8, 8])])
def test_mpirun_after_the_dashes_gives_each_rank_its_own_bytes(leakcov, app, flavour, how, leaked):
    ran = leakcov("audit", "--no-tool", "--out", "out", "--", *outside(flavour), app, how)
    assert ([result["leaked_bytes"] // MIB for result in ran.results], "timed out" in ran.stderr) == (leaked, False)


@pytest.mark.parametrize(("options", "size"), [("-N2 -n8", 8), ("-np 4", 4), ("--ntasks=6", 6), ("-N2", None)])
def test_a_launcher_line_gives_its_world_size(options, size):
    assert custom(f"env {options}", None).world_size == size


@pytest.mark.parametrize(("line", "size"), [("srun -un 4", 4), ("srun -ln8 -N2", 8), ("srun -lN2", None)])
def test_a_world_size_is_found_in_a_bundle_of_switches(line, size):
    assert as_typed(line.split()).world_size == size


@pytest.mark.parametrize(
    ("flavour", "options"),
    [("mpich", "-outfile logs/all"), ("mpich", "-outfile-pattern logs/%r"), ("openmpi", "--output-filename logs")],
)
def test_the_launchers_output_files_hold_the_programs_output_and_nothing_else(leakcov, flavour, options):
    (leakcov.folder / "logs").mkdir()
    program = leakcov.script("start(); os.write(1, b'hello\\n')")
    line = *outside(flavour), *options.split(), *program
    ran = leakcov("audit", "--tool", leakcov.tool("honest"), "--out", "out", "--", *line)
    written = "".join(path.read_text() for path in leakcov.folder.glob("logs/**/*") if path.is_file())
    assert (ran.status, written) == (0, "hello\n" * 3)


def test_a_program_is_found_in_the_folder_that_the_ranks_start_in(leakcov, app, flavour):
    (leakcov.folder / "work").mkdir()
    app.rename(leakcov.folder / "work/app")
    ran = leakcov("audit", "--no-tool", "--out", "out", "--", *outside(flavour), "-wdir", "work", "./app", "one")
    assert [result["leaked_bytes"] for result in ran.results] == [0, 8 * MIB, 0]
