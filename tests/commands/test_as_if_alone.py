"""Each job runs twice, alone and under a default audit. What it does must be the same."""

import os
import pty
import select
import shlex
import signal
import subprocess
from dataclasses import dataclass

import psutil
import pytest

from tests.support import wait_for

OURS = {
    "LD_AUDIT",
    "CUDA_INJECTION64_PATH",
    "NVTX_INJECTION64_PATH",
    "ACC_PROFLIB",
    "OMP_TOOL_LIBRARIES",
    "KOKKOS_TOOLS_LIBS",
}
"""What the loader and the runtimes need, beside the variables that start with LEAKCOV_."""


@dataclass
class Effects:
    status: int
    stdout: str
    files: dict


class Job:
    """A shell line in which $RUN stands before the program, and is either nothing or an audit."""

    def __init__(self, leakcov, body):
        self.leakcov, self.app = leakcov, shlex.join([*leakcov.script(body)[:1], str(leakcov.folder / "app.py")])

    def start(self, line, audited, **options):
        self.place = self.leakcov.folder / ("audited" if audited else "alone")
        self.place.mkdir()
        audit = shlex.join(self.leakcov.command("audit", "--out", self.leakcov.out, "--"))
        line = line.replace("$RUN", audit if audited else "").replace("$APP", self.app)
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "start_new_session": True} | options
        return subprocess.Popen(["bash", "-c", line], cwd=self.place, env=self.leakcov.environment, **options)

    def effects(self, running):
        stdout = running.communicate(timeout=120)[0] or b""
        files = {path.name: path.read_text() for path in self.place.iterdir()}
        return Effects(running.returncode, stdout.decode(), files)

    def both(self, line, meanwhile=lambda running: None):
        found = []
        for audited in (False, True):
            running = self.start(line, audited)
            meanwhile(running)
            found.append(self.effects(running))
        return found

    def await_file(self, name):
        wait_for((self.place / name).exists)


APPENDS = "start(); open('rows', 'a').write(open(sys.argv[1]).read()); print('done')"
READS_A_LINE = "start(); print(sys.argv[1:], os.read(0, 4))"
SHOWS_ITS_SIGNALS = """
    start()
    print([line for line in open(f"/proc/{os.getppid()}/status") if line.startswith(("SigIgn", "SigBlk"))])
"""


@pytest.mark.parametrize(
    ("body", "line", "printed"),
    [
        (APPENDS, "$RUN $APP <(echo a row)", "done\n"),
        ("start(); print(sys.argv[1])", "printf 'a\\nb\\nc\\n' | while read m; do $RUN $APP $m; done", "a\nb\nc\n"),
        (READS_A_LINE, "printf 'one\\ntwo\\n' | { $RUN $APP; cat; }", "[] b'one\\n'\ntwo\n"),
        (READS_A_LINE, "printf 'one\\ntwo\\n' > in; { $RUN $APP; cat; } < in", "[] b'one\\n'\ntwo\n"),
        ("start(); open('closed', 'w').write(str(sys.stdout))", "$RUN $APP >&-", ""),
        ("start(); open('closed', 'w').write(str((sys.stdin, sys.stderr)))", "$RUN $APP <&- 2>&-", ""),
        ("start(); print('first', flush=True)", "set -o pipefail; $RUN $APP 2>&1 | head -1", "first\n"),
        ("start(); os.write(7, b'seven')", "$RUN $APP 7>kept", ""),
        ("start(); print(os.umask(0))", "umask 027; $RUN $APP", "23\n"),
        ("start()", "unset LANG LC_ALL LC_CTYPE; $RUN sh -c 'echo ${LC_CTYPE-none}; $APP'", "none\n"),
        ("start()", "$RUN sh -c 'echo ${PYTHONPATH#*:} | wc -c; $APP'", None),
        (SHOWS_ITS_SIGNALS, "trap '' INT HUP USR1 PIPE; $RUN sh -c '$APP; true'; true", None),
        (SHOWS_ITS_SIGNALS, "$RUN sh -c '$APP; true'", None),
    ],
)
def test_a_job_prints_writes_and_leaves_unread_what_it_would_alone(leakcov, body, line, printed):
    alone, audited = Job(leakcov, body).both(line)
    assert audited == alone
    assert (alone.status, alone.stdout) == (0, alone.stdout if printed is None else printed)


def test_the_environment_gains_only_what_the_loader_and_the_runtimes_need(leakcov):
    runs = Job(leakcov, "start()").both("$RUN sh -c 'env -0; $APP'")
    alone, audited = (dict(entry.split("=", 1) for entry in run.stdout.split("\0") if entry) for run in runs)
    changed = {name for name in alone | audited if alone.get(name) != audited.get(name)} - {"PWD", "_"}
    assert {name for name in changed if not name.startswith("LEAKCOV_")} == OURS


SAVES = """
    import signal
    def save(number, _):
        time.sleep(3)
        open("checkpoint", "a").write(f"saved after {number}")
        sys.exit(0)
    for number in (1, 2, 10, 15):
        signal.signal(number, save)
    start(), open("ready", "w").close()
    for _ in range(6000):  # Python would not handle a signal that came as one long sleep began
        time.sleep(0.1)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_job_once_and_it_has_time_to_save(leakcov, send, number):
    job = Job(leakcov, SAVES)
    alone, audited = job.both("exec $RUN $APP", lambda running: (job.await_file("ready"), send(running.pid, number)))
    assert audited == alone == Effects(0, "", {"ready": "", "checkpoint": f"saved after {number}"})


REPL = """
    start()
    while True:
        try:
            line = input("> ")
        except KeyboardInterrupt:
            line = "interrupted"
        open("history", "a").write(line + ";")
        if line == "quit":
            break
"""


def is_asleep(pid):
    family = psutil.Process(pid), *psutil.Process(pid).children(recursive=True)
    return all(process.status() in (psutil.STATUS_SLEEPING, psutil.STATUS_ZOMBIE) for process in family)


def at_the_prompt(terminal, pid, keys):
    """Python acts on a Ctrl-C that comes between its prompt and its read only after that read."""
    shown = b""
    while not shown.endswith(b"> "):
        assert select.select([terminal], [], [], 60)[0]
        shown += os.read(terminal, 4096)
    wait_for(lambda: is_asleep(pid))
    os.write(terminal, keys)


@pytest.mark.parametrize("audited", [False, True])
def test_ctrl_c_at_a_terminal_does_not_end_a_repl(leakcov, audited):
    job, (terminal, inside) = Job(leakcov, REPL), pty.openpty()
    running = job.start("exec $RUN $APP", audited, stdout=None, preexec_fn=lambda: os.login_tty(inside))
    for keys in (b"one\n", b"\x03", b"two\n", b"\x03", b"quit\n"):
        at_the_prompt(terminal, running.pid, keys)
    assert job.effects(running) == Effects(0, "", {"history": "one;interrupted;two;interrupted;quit;"})
    os.close(terminal), os.close(inside)


DAEMON = """
    start()
    if not os.fork():
        os.setsid(), os.closerange(0, 3)
        while not os.path.exists("stop"):
            launch(), time.sleep(0.01)
        open("served", "w").write("to the end")
"""


def test_a_daemon_neither_holds_the_audit_nor_is_ended_by_it(leakcov):
    line = "$RUN $APP 2>../said; echo $? >../status; touch stop; until [ -s served ]; do sleep 0.1; done"
    alone, audited = Job(leakcov, DAEMON).both(line)
    assert audited == alone == Effects(0, "", {"stop": "", "served": "to the end"})
    assert (leakcov.folder / "status").read_text() == "3\n"
    assert "was left running, so the rest of its work is unchecked" in (leakcov.folder / "said").read_text()


def test_with_a_tool_too_only_the_input_that_was_read_is_taken(leakcov):
    audit = leakcov.command("audit", "--tool", leakcov.tool("honest"), "--out", "out", "--")
    program = leakcov.script("start(); open('read', 'ab').write(os.read(0, 4))")
    ran = leakcov.other("sh", "-c", f"printf 'one\\ntwo\\n' | {{ {shlex.join([*audit, *program])}; cat; }}")
    assert (ran.stdout, (leakcov.folder / "read").read_text()) == ("two\n", "one\none\n")


def test_with_a_tool_an_input_that_cannot_be_given_twice_is_refused_first(leakcov):
    audit = shlex.join(leakcov.command("audit", "--tool", leakcov.tool("honest"), "--", *leakcov.script(APPENDS)))
    ran = leakcov.other("bash", "-c", f"{audit} <(echo a row)")
    assert (ran.status, "works only once" in ran.stderr, (leakcov.folder / "rows").exists()) == (2, True, False)


def test_a_second_run_that_resumes_from_a_checkpoint_judges_no_tool(leakcov):
    resumes = "start(); os.path.exists('done') or [alloc(MIB) for _ in range(20)]; open('done', 'w')"
    ran = leakcov.audit(resumes, tool="honest")
    assert (ran.result["leaked_bytes"], ran.result["finding"]) == (20 << 20, "inconclusive")


@pytest.mark.parametrize("option", ["--timeout", "--duration"])
def test_a_limit_gives_the_program_time_to_save(leakcov, option):
    ran = leakcov.audit(SAVES, option, "2")
    assert (leakcov.folder / "checkpoint").read_text() == "saved after 15"
    assert "SIGKILL if it runs 300 s later" in ran.stderr
