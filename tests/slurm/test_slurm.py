"""Jobs on two nodes, and the ways in which they end. The last rank is always on the second node."""

import json
import re
import signal

import psutil
import pytest

from harness.model.reasons import Why
from tests.support import MIB, ROOT, says, wait_for

SRUN = "srun", "-N2", "-n", "2"
HELD = [2 * MIB, 4 * MIB]
one_mpi = pytest.mark.parametrize("flavour", ["openmpi"])


def results_in(folder):
    return json.loads((folder / "report.json").read_text())["results"]


def script(login, *lines):
    (login.folder / "job.sh").write_text("\n".join(["#!/bin/sh", "#SBATCH -N2 -n2", *lines, ""]))
    return "job.sh"


def test_the_manuals_batch_script_gives_every_rank_a_verdict(login):
    text = re.search(r"```sh\n(#!/bin/sh\n#SBATCH.*?)```", (ROOT / "docs/clusters.md").read_text(), re.DOTALL)[1]
    (login.folder / "job.sh").write_text(text)
    job = login.submit("job.sh", "--ntasks=4", ENDING="leak")
    login.wait_until_nothing_is_left()
    results = results_in(login.folder / f"leakcov-{job}")
    assert [(r["finding"], r["leaked_bytes"]) for r in results] == [("clean", 0)] * 3 + [("missed", 8 * MIB)]
    assert {result["host"] for result in results} == {"left", "right"}


def test_srun_after_the_dashes_sees_the_other_node_in_one_allocation(login):
    before = int(login(*SRUN, "printenv", "SLURM_JOB_ID").stdout.split()[0])
    ran = login(
        "leakcov", "audit", "--tool", "auto", "--out", "out", "--", *SRUN, "-J", "test", "-l", "./app", ENDING="leak"
    )
    assert (ran.status, [(r["host"], r["finding"]) for r in ran.results]) == (
        1,
        [("left", "clean"), ("right", "missed")],
    )
    login.wait_until_nothing_is_left()
    assert int(login(*SRUN, "printenv", "SLURM_JOB_ID").stdout.split()[0]) == before + 2


@pytest.mark.parametrize("flavour", ["mpich"])
def test_srun_may_choose_the_ranks_folder_and_variables(login):
    """mpi4py loads Open MPI here, and aborts under this srun. So the preflight has to ask a second time."""
    (login.folder / "work").mkdir()
    (login.folder / "app").rename(login.folder / "work/app")
    line = *SRUN, "--chdir=work", "--export=ENDING,LD_LIBRARY_PATH", "./app"
    ran = login("leakcov", "audit", "--no-tool", "--out", "out", "--", *line, ENDING="leak")
    assert [(r["host"], r["leaked_bytes"]) for r in ran.results] == [("left", 0), ("right", 4 * MIB)]


@one_mpi
@pytest.mark.parametrize("options", ["--gpus=1 --ntasks-per-gpu=2", "-ulN 2"])
def test_the_allocation_is_sized_by_options_that_sallocs_help_does_not_show(login, options):
    line = "srun", *options.split(), "./app"
    ran = login("leakcov", "audit", "--no-tool", "--out", "out", "--", *line, ENDING="leak")
    assert [result["leaked_bytes"] for result in ran.results] == [0, 4 * MIB]


@one_mpi
def test_srun_inside_a_script_is_never_a_pass(login):
    ran = login("leakcov", "audit", "--no-tool", "--out", "out", "--", "sh", "-c", "srun -N2 ./app", ENDING="leak")
    assert (ran.status, "through srun, where they may have gone unseen" in ran.stderr) == (3, True)


@pytest.mark.parametrize("ending", ["abort", "crash", "out-of-memory"])
def test_one_ranks_end_hangs_no_other_and_costs_none_its_record(login, ending):
    ran = login(
        "leakcov", "audit", "--no-tool", "--timeout", "1min", "--out", "out", "--", *SRUN, "./app", ENDING=ending
    )
    assert [(r["program"], r["leaked_bytes"]) for r in ran.results] == [("failed", held) for held in HELD]
    assert (ran.status, "timed out" in ran.stderr) == (3, False)
    login.wait_until_nothing_is_left()


ENDINGS = {
    "scancel": "scancel {job}",
    "whole step killed": "scancel --signal KILL {job}.0",
    "preemption": "srun --partition urgent -N2 --exclusive true",
    "time limit": "scontrol update JobId={job} EndTime=now+1",
}


@pytest.mark.parametrize("command", ENDINGS.values(), ids=ENDINGS)
def test_what_was_recorded_survives_the_jobs_end(login, command):
    job = login.submit(script(login, "srun leakcov audit --pass probe --out out -- ./app"), ENDING="wait")
    wait_for((login.folder / "ready").exists)
    assert login(*command.format(job=job).split()).status == 0
    login.wait_until_nothing_is_left(100)
    ran = login("leakcov", "report", "out", "--out", "out")
    assert (ran.status, [(r["program"], r["leaked_bytes"]) for r in ran.results]) == (3, [("failed", n) for n in HELD])


@one_mpi
def test_a_job_that_runs_on_other_nodes_is_not_taken_for_dead(login):
    login.submit(script(login, "srun leakcov audit --pass probe --out out -- ./app"), ENDING="wait")
    wait_for((login.folder / "ready").exists)
    assert "still running on right" in login("leakcov", "report", "out", "--out", "now").said


@one_mpi
def test_a_checkpoint_signal_reaches_each_rank_once(login):
    job = login.submit(script(login, "srun leakcov audit --pass probe --out out -- ./app"), ENDING="checkpoint")
    wait_for((login.folder / "ready").exists)
    login("scancel", "--signal", "USR1", f"{job}.0")
    login.wait_until_nothing_is_left()
    assert (login.folder / f"slurm-{job}.out").read_text().count("signals: 1\n") == 2
    assert login("leakcov", "report", "out", "--out", "out").status == 0


@one_mpi
def test_an_earlier_jobs_folder_does_not_pass_for_this_one(login):
    report = "leakcov report out --out out; echo status $?"
    passes = script(login, "srun leakcov audit --pass probe --out out -- ./app", report)
    said = []
    for lines, ending in ((passes, "none"), (None, "none"), (passes, "leak")):
        options = [lines] if lines else ["--wrap", report]
        job = login("sbatch", "--parsable", *options, ENDING=ending).stdout.strip()
        login.wait_until_nothing_is_left()
        said.append((login.folder / f"slurm-{job}.out").read_text())
    assert [text.split()[-1] for text in said] == ["0", "3", "3"]
    assert (says(said[1], Why.OTHER_JOB), says(said[2], Why.SECOND_WRITER)) == (True, True)


@one_mpi
def test_leakcov_after_srun_with_no_pass_is_refused_by_every_rank(login):
    ran = login(*SRUN, "leakcov", "audit", "--no-tool", "--out", "run1", "--", "./app")
    assert (ran.status, ran.stderr.count("one of several ranks")) == (2, 2)


@one_mpi
def test_an_audit_that_is_interrupted_in_the_queue_leaves_no_job_there(login):
    login("sbatch", "-N2", "--exclusive", "--wrap", "sleep 100")
    waiting = login.start("leakcov", "audit", "--no-tool", "--launcher", " ".join(SRUN), "--", "./app")
    wait_for(lambda: len(login.jobs()) == 2)
    psutil.Process(waiting.pid).children()[0].send_signal(signal.SIGTERM)
    assert waiting.wait(30) == 3
    wait_for(lambda: len(login.jobs()) == 1, 20)


def test_mpirun_in_an_allocation_reaches_both_nodes(login, flavour):
    spread = ["--map-by", "node"] if flavour == "openmpi" else ["-ppn", "1"]
    audit = "leakcov", "audit", "--no-tool", "--out", "out", "--", f"mpirun.{flavour}", "-n", "2", *spread, "./app"
    ran = login("env", "-u", "SLURM_MPI_TYPE", "salloc", "-N2", "-n2", *audit, ENDING="leak")
    assert (ran.status, [(r["host"], r["leaked_bytes"]) for r in ran.results]) == (1, [("left", 0), ("right", 4 * MIB)])
