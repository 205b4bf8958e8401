"""What is the user's stays the user's: their files, their input, their secrets and their signals."""

import json
import resource
import signal
import subprocess

import pytest

from harness.model.secrets import masked
from tests.support import MIB, compile_c, wait_for


def limited(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("name", ["summary.md", "manifest.json", "records/mine.txt", "junit.xml", "report.json"])
@pytest.mark.parametrize("options", [(), ("--pass", "probe")])
def test_a_file_that_leakcov_did_not_write_is_never_moved(leakcov, name, options):
    (leakcov.out / name).parent.mkdir(parents=True, exist_ok=True)
    (leakcov.out / name).write_text('{"format": 1}')
    ran = leakcov.audit("start()", *options)
    assert (ran.status, "did not write it" in ran.stderr, (leakcov.out / name).read_text()) == (
        2,
        True,
        '{"format": 1}',
    )


def test_a_users_file_beside_a_run_is_left_alone(leakcov):
    leakcov.out.mkdir()
    (leakcov.out / "manifest-of-inputs.json").write_text("[]")
    assert [leakcov.audit("start()").status for _ in range(2)] == [0, 0]
    (leakcov.out / "summary.md").write_text("My notes")
    assert leakcov("report", "out", "--out", "out").status == 2
    assert [(leakcov.out / name).read_text() for name in ("summary.md", "manifest-of-inputs.json")] == [
        "My notes",
        "[]",
    ]


def test_a_report_that_the_user_added_to_is_left_alone(leakcov):
    leakcov.audit("start()")
    edited = (leakcov.out / "summary.md").read_text() + "My notes"
    (leakcov.out / "summary.md").write_text(edited)
    assert (leakcov("report", "out", "--out", "out").status, (leakcov.out / "summary.md").read_text()) == (2, edited)


@pytest.mark.parametrize("name", ["junit.xml", "summary.md", "report.html", "report.json"])
def test_a_file_that_the_program_writes_under_a_reports_name_stays(leakcov, name):
    ran = leakcov.audit(f"start(); alloc(8 * MIB); open('out/{name}', 'w').write('Mine')")
    assert (ran.status, (leakcov.out / name).read_text(), f"out/{name}" in ran.stderr) == (1, "Mine", True)
    assert leakcov("report", "out", "--out", "again").status == 1


def test_input_that_cannot_be_kept_still_reaches_the_program_whole(leakcov):
    body = "start(); print(len(sys.stdin.read()))"
    ran = leakcov.audit(body, tool="honest", input="x" * (9 * MIB), preexec_fn=limited(4 * MIB))
    assert (ran.status, ran.stdout, "could not be kept" in ran.stderr) == (3, f"{9 * MIB}\n", True)


@pytest.mark.parametrize("limit", [100_000, 600_000])
def test_a_file_size_limit_does_not_kill_a_c_program(leakcov, built, limit):
    """Python ignores SIGXFSZ, so only a native program shows it."""
    (leakcov.folder / "app.c").write_text(
        "#include <cuda.h>\n#include <stdio.h>\nint main(void) { CUcontext c; CUdeviceptr p; cuInit(0);"
        " cuDevicePrimaryCtxRetain(&c, 0); cuCtxSetCurrent(c);"
        ' for (int i = 0; i < 30000; i++) cuMemAlloc(&p, 8); puts("done"); }'
    )
    app = compile_c(leakcov.folder / "app", leakcov.folder / "app.c", f"-L{built / 'doubles'}", "-lcuda")
    ran = leakcov("audit", "--no-tool", "--out", "out", "--", app, preexec_fn=limited(limit))
    assert (ran.stdout, ran.status != 0, "SIGXFSZ" in ran.stderr) == ("done\n", True, False)


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("--api-key|abc|--pass=x", "--api-key|***|--pass=***"),
        ("--hf_token=a b", "--hf_token=***"),
        ("env|WANDB_API_KEY=abc|db.password=x", "env|WANDB_API_KEY=***|db.password=***"),
        ("postgres://me:p@ss@db/x", "postgres://me:***@db/x"),
        ("https://host/x?token=abc&n=1", "https://host/x?token=***&n=1"),
        ("-c|train --secret 'a b' --steps 3", "-c|train --secret '***' --steps 3"),
        ("-H|Authorization: Bearer abcdefgh", "-H|Authorization: Bearer ***"),
        ("-H|Authorization: token abcdefgh", "-H|Authorization: token ***"),
        ("mpiexec|-genv|HF_TOKEN|abc|-env|N|4|./app", "mpiexec|-genv|HF_TOKEN|***|-env|N|4|./app"),
        ("-c|mpiexec -env HF_TOKEN abc ./app", "-c|mpiexec -env HF_TOKEN *** ./app"),
        ("--openaiKey|abc|--api_keys=x,y", "--openaiKey|***|--api_keys=***"),
        ("AccountName=me;AccountKey=abc==;Port=1", "AccountName=me;AccountKey=***;Port=1"),
        ("s3://me:abc/def@bucket/x", "s3://me:***@bucket/x"),
        ("https://host/x?sv=1&sig=abc&X-Amz-Signature=def", "https://host/x?sv=1&sig=***&X-Amz-Signature=***"),
        ("mpirun|-x|HF_TOKEN|./app|--no-auth|input.h5|-c|app --no-auth input.h5", None),
        ("http://host:8080/model@v2|http://[::1]:80/model@v2", None),
        ("--max_tokens|512|--tokenizer=gpt2|--eos-token|</s>|--monkey=1", None),
    ],
)
def test_secrets_are_masked_and_other_options_are_not(typed, shown):
    assert "|".join(masked(typed.split("|"))) == (shown or typed)


def test_a_program_gets_as_many_arguments_as_it_would_alone(leakcov):
    files = [f"/data/{number:05}-{hash(str(number)):040x}.h5" for number in range(4000)]
    program = leakcov.script("start(); print(len(sys.argv))")
    ran = leakcov("audit", "--tool", leakcov.tool("honest"), "--out", "out", "--", *program, *files)
    assert (ran.status, ran.stdout) == (0, "4001\n")


CHECKPOINTS = """
    import signal; seen = []
    signal.signal(signal.SIGUSR1, lambda *_: seen.append(1)); start(); open("ready", "w").close()
    while not seen: time.sleep(0.02)
    time.sleep(1); sys.exit(len(seen) - 1)
"""


@pytest.mark.parametrize("to_the_group", [False, True])
def test_a_checkpoint_signal_reaches_the_program_once(leakcov, to_the_group):
    running = leakcov.start("audit", "--no-tool", "--out", "out", "--", *leakcov.script(CHECKPOINTS))
    wait_for((leakcov.folder / "ready").exists)
    subprocess.run(["kill", "-USR1", "--", str(-running.pid if to_the_group else running.pid)], check=True)
    assert running.wait(30) == 0


def test_a_hang_up_under_nohup_ends_nothing(leakcov):
    program = leakcov.script("start(); os.killpg(0, 1); time.sleep(1)")
    ignore = lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)  # noqa: E731
    assert leakcov("audit", "--no-tool", "--out", "out", "--", *program, preexec_fn=ignore, process_group=0).status == 0


def test_a_background_worker_is_waited_for(leakcov):
    ran = leakcov.audit("os.fork() or (time.sleep(3), start(), free(alloc(MIB)), alloc(2 * MIB))")
    assert (ran.status, ran.result["leaked_bytes"]) == (1, 2 * MIB)


def test_an_idle_background_process_is_left_running_and_gives_no_pass(leakcov):
    ran = leakcov.audit("start(); os.system('sleep 600 >/dev/null 2>&1 &')")
    (left,) = leakcov.strays()
    left.kill()
    assert (ran.status, "(sleep) outlived the program and was left running" in ran.stderr) == (3, True)


def test_a_wrapper_that_is_killed_with_its_program_is_sealed_later(leakcov):
    leakcov.audit("start(); alloc(2 * MIB); os.killpg(0, 9)", process_group=0, env={"SLURM_JOB_ID": "7"})
    (leakcov.folder / "out").rename(leakcov.folder / "moved")
    ran = leakcov("report", "moved", "--out", "out")
    assert (ran.status, ran.result["program"], ran.result["leaked_bytes"]) == (3, "failed", 2 * MIB)
    assert json.loads(next(leakcov.folder.glob("moved/**/pass.json")).read_text())["ending"] == "running"
