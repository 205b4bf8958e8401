"""The turns that the benchmark's runs take."""

import subprocess
import sys

from harness.model.places import CASES

RUN = """
import os, sys, time
from turns import Turns

def note(text):
    os.write(1, f"{sys.argv[1]}{text} ".encode())

with open(sys.argv[2], "a+") as lock:
    turns = Turns(lock)
    print("ready", file=sys.stderr, flush=True)
    sys.stdin.read()
    with turns.timed():
        for _ in range(20):
            note("("), time.sleep(0.005), note(")")
            turns.give_way()
assert turns.seconds >= 20 * 0.005
"""


def test_runs_alternate_and_never_overlap(tmp_path):
    with (tmp_path / "log").open("a") as log:
        streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": subprocess.PIPE}
        command = [sys.executable, "-B", "-c", RUN]
        with (
            subprocess.Popen([*command, "a", tmp_path / "turns"], cwd=CASES / "python", **streams) as first,
            subprocess.Popen([*command, "b", tmp_path / "turns"], cwd=CASES / "python", **streams) as second,
        ):
            assert first.stderr.readline() == second.stderr.readline() == b"ready\n"
            first.stdin.close(), second.stdin.close()
            assert first.wait() == second.wait() == 0
    notes = (tmp_path / "log").read_text().split()
    assert [f"{opening[0]})" for opening in notes[::2]] == notes[1::2]
    order = "".join(opening[0] for opening in notes[::2])
    assert "ab" in order
    assert "ba" in order
