"""Signals, full disks, and runs that meet."""

import errno
import json
import os
import resource
import signal
from pathlib import Path

import pytest

from harness.cli.main import main
from tests.handmade import log, make_run, process
from tests.support import MIB, wait_for

# Python drops an interrupt that comes while it closes a forgotten file, and puts off one that comes as a sleep begins.
WAITING = """
    start(), alloc(8 * MIB), os.mkdir("ready")
    for _ in range(6000):
        time.sleep(0.1)
"""


def start_waiting(leakcov):
    running = leakcov.start("audit", "--no-tool", "--out", "out", "--", *leakcov.script(WAITING))
    wait_for((leakcov.folder / "ready").exists)
    return running


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGINT)]
)
def test_a_signal_ends_the_program_and_keeps_what_was_live(leakcov, send, number):
    running = start_waiting(leakcov)
    send(running.pid, number)
    assert running.wait(60) == 3
    (result,) = json.loads((leakcov.out / "report.json").read_text())["results"]
    assert [(item["class"], item["bytes"]) for item in result["items"]] == [("live", 8 * MIB)]
    assert leakcov.strays() == []


def test_killing_leakcov_outright_still_ends_the_program_and_seals_its_record(leakcov):
    running = start_waiting(leakcov)
    running.kill(), running.wait()
    wait_for(lambda: not leakcov.strays())
    assert leakcov("report", "out", "--out", "out").result["measured_bytes"] == 8 * MIB


def test_an_interrupted_run_keeps_its_finished_results(leakcov):
    (leakcov.folder / "slow.py").write_text("import time; open('ready', 'w'); time.sleep(600)")
    (leakcov.folder / "slow.toml").write_text(
        '[[case]]\nid = "slow"\nclaim = "Slow."\nsource = "slow.py"\nruns_alone = true'
    )
    running = leakcov.start(
        "run",
        "--cases",
        "slow.toml",
        "-k",
        "slow",
        "-k",
        "driver/mem-alloc-fixed",
        "--tool",
        leakcov.tool("honest"),
        "--out",
        "out",
    )
    wait_for((leakcov.folder / "ready").exists)
    running.terminate()
    assert running.wait(60) == 3
    results = json.loads((leakcov.out / "report.json").read_text())["results"]
    assert ([result["finding"] for result in results], leakcov.strays()) == (["clean", "inconclusive"], [])


def test_a_second_run_into_the_same_folder_is_refused(leakcov):
    running = start_waiting(leakcov)
    second = leakcov("audit", "--no-tool", "--out", "out", "--", "true")
    running.terminate()
    assert (second.status, "another leakcov" in second.stderr, running.wait(60)) == (2, True, 3)


def test_two_runs_can_build_the_probe_at_once(bare):
    builds = [bare.start("build", "-k", "canary") for _ in range(2)]
    assert [build.wait(120) for build in builds] == [0, 0]
    assert list(bare.folder.rglob("*.partial")) == []


def test_an_earlier_run_is_kept_and_its_junit_does_not_outlive_a_failed_start(leakcov):
    assert leakcov.audit("start()").status == 0
    (leakcov.out / "mine.txt").write_text("mine")
    ran = leakcov("audit", "--out", "out", "--", "./absent")
    assert "the earlier run" in ran.stderr
    assert sorted(path.name for path in leakcov.out.glob("[!.]*")) == ["earlier", "mine.txt"]
    assert leakcov("report", next(leakcov.out.glob("earlier/*")), "--out", "again").status == 0


def test_a_full_disk_leaves_no_half_written_report(tmp_path, monkeypatch, capsys):
    make_run(tmp_path, process(), log())
    write = Path.write_bytes

    def fill_up(path, data):
        if data.startswith(b"<?xml"):
            write(path, data[:50])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert main(["report", str(tmp_path), "--out", str(tmp_path)]) == 3
    assert "junit.xml: No space left on device" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == [".lock", "manifest.json", "records", "report.json"]


@pytest.mark.parametrize("limit", [100_000, 600_000])
def test_a_probe_with_no_room_leaves_the_program_alone_and_gives_no_pass(leakcov, limit):
    body = "start(); blocks = [alloc(8) for _ in range(30000)]; [free(block) for block in blocks]; print('done')"
    ran = leakcov.audit(body, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert (ran.status, ran.stdout, "TMPDIR" in ran.stderr) == (3, "done\n", True)
