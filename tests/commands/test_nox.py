import json
import subprocess
import sys

import pytest

from tests.support import MIB, ROOT, Ran


def nox(user, session, *words, **settings):
    command = [sys.executable, "-m", "nox", "-f", ROOT / "noxfile.py", "--no-venv", "-s", session, "--", *words]
    environment = {"LEAKCOV_BUILD_DIR": str(user.folder / "build")} | user.environment | settings
    done = subprocess.run(
        command, cwd=user.folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    return Ran(done.returncode, done.stdout, done.stderr, user.folder / "leakcov-out" / session)


def test_with_no_gpu_the_session_shows_the_recording_and_ends_as_skipped(bare):
    ran = nox(bare, "sanitizer", "-k", "driver/")
    assert (ran.status, set(ran.junit.values())) == (0, {"skipped"})
    assert "RECORDING from" in ran.stdout
    assert "Session sanitizer skipped" in ran.stderr


@pytest.mark.parametrize(("words", "settings"), [(["--require-gpu"], {}), ([], {"CI": "true"})])
def test_no_gpu_is_a_failure_where_one_is_required(bare, words, settings):
    ran = nox(bare, "sanitizer", "-k", "canary", *words, **settings)
    assert (ran.status, "one is required" in ran.stderr) == (1, True)


def test_an_audit_under_nox_keeps_the_callers_folder_and_path(leakcov):
    program = leakcov.script(
        "import json; start(); alloc(2 * MIB); print(json.dumps([os.getcwd(), os.environ['PATH']]))"
    )
    ran = nox(leakcov, "audit", "--no-tool", "--", *program)
    assert json.loads(ran.stdout) == [str(leakcov.folder), leakcov.environment["PATH"]]
    assert (ran.status, ran.result["leaked_bytes"]) == (1, 2 * MIB)


@pytest.mark.parametrize(
    ("driver", "version"), [(None, "==13.0.*"), ("13.2", "==13.0.*"), ("12.4", ">=12,<12.5"), ("11.8", ">=11,<11.9")]
)
def test_nox_installs_a_toolkit_that_the_driver_can_run(driver, version):
    script = f"import noxfile; print(*noxfile.toolkit_for({driver!r}))"
    said = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert said.endswith(f"]{version}\n")
