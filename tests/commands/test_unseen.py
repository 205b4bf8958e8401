"""What leakcov did not see gives no pass, and each process is judged by its own ending."""

import shlex

import pytest

from tests.support import MIB


def audit_line(leakcov, body, line, *options):
    return leakcov("audit", "--out", "out", *options, "--", "sh", "-c", line.format(shlex.join(leakcov.script(body))))


@pytest.mark.parametrize(
    ("ending", "said"),
    [("os.kill(os.getpid(), 11)", "SIGSEGV"), ("sys.exit(1)", "status 1"), ("os._exit(2)", "status 2")],
)
@pytest.mark.parametrize("line", ["{} | cat", "{}; true", "{} & wait"])
def test_a_process_that_fails_unnoticed_by_its_script_is_neither_ok_nor_a_leak(leakcov, line, ending, said):
    ran = audit_line(leakcov, f"start(); alloc(8 * MIB); {ending}", line)
    assert (ran.status, ran.result["program"], said in ran.stderr) == (3, "failed", True)


@pytest.mark.parametrize("line", ["exec {}", "{} | cat", "{}; true"])
@pytest.mark.parametrize("signal", [9, 11])
def test_a_crash_is_no_all_clear_though_everything_had_been_freed(leakcov, line, signal):
    ran = audit_line(leakcov, f"start(); free(alloc(8 * MIB)); os.kill(os.getpid(), {signal})", line)
    assert (ran.status, ran.junit["the program does not leak"]) == (3, "error")


def test_an_error_exit_of_the_program_itself_is_no_leak(leakcov):
    ran = leakcov.audit("start(); alloc(8 * MIB); sys.exit(1)")
    assert (ran.status, ran.junit["the program does not leak"]) == (3, "error")


def test_a_child_that_ends_well_and_frees_nothing_leaks(leakcov):
    assert audit_line(leakcov, "start(); alloc(8 * MIB); os._exit(0)", "{} | cat").status == 1


def test_a_server_that_its_script_stops_holds_live_memory(leakcov):
    server = "start(); alloc(64 * MIB); open('ready', 'w'); time.sleep(600)"
    ran = audit_line(leakcov, server, "{} & until [ -e ready ]; do sleep 0.1; done; kill $!; wait")
    assert (ran.status, [(item["class"], item["bytes"]) for item in ran.result["items"]]) == (0, [("live", 64 * MIB)])


@pytest.mark.parametrize(
    ("command", "status"),
    [("ssh node ./app", 3), ("sbatch job.sh", 3), ("ssh host git-upload-pack repo", 0), ("ssh -V", 0)],
)
def test_work_that_is_sent_away_gives_no_pass(leakcov, command, status):
    """The programs are copies of `true`, so nothing is sent anywhere."""
    name = command.split()[0]
    ran = audit_line(leakcov, "start()", f"cp /bin/true {name}; ./{command}; {{}}")
    assert (ran.status, f"sent work away through {name}" in ran.stderr) == (status, bool(status))


def test_a_process_with_no_environment_is_noticed_however_late_it_starts(leakcov, built):
    """The double opens no device, so the test maps a file of that name."""
    (leakcov.folder / "dev").mkdir()
    (leakcov.folder / "dev/nvidiactl").write_text("x")
    maps = "import mmap; device = open('dev/nvidiactl', 'r+b'); kept = mmap.mmap(device.fileno(), 1)"
    bare = f"env -i LD_LIBRARY_PATH={built / 'doubles'}"
    ran = audit_line(leakcov, f"{maps}; start(); time.sleep(float(sys.argv[1]))", f"{{0}} 5; {bare} {{0}} 0.5")
    assert (ran.status, "used the GPU without the probe" in ran.stderr) == (3, True)


@pytest.mark.parametrize(
    ("rank", "size"), [("PMI_RANK", "PMI_SIZE"), ("PALS_RANKID", "PMI_SIZE"), ("FLUX_TASK_RANK", "FLUX_JOB_SIZE")]
)
@pytest.mark.parametrize(("here", "status"), [("0 1 2 3", 0), ("0 1", 3)])
def test_ranks_whose_peers_went_unseen_give_no_pass_whatever_started_them(leakcov, rank, size, here, status):
    ran = audit_line(leakcov, "start()", f"for rank in {here}; do {rank}=$rank {size}=4 {{}}; done")
    assert (ran.status, "only 2 of the job's 4 ranks were seen" in ran.stderr) == (status, bool(status))


def test_ranks_that_do_not_know_their_number_give_no_pass(leakcov):
    ran = audit_line(leakcov, "start()", "PALS_RANKID=0 {}")
    assert (ran.status, "does not say how many ranks" in ran.stderr) == (3, True)
