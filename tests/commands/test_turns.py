"""The turns that the benchmark's runs take."""

import re
import subprocess
import sys

import pytest

from harness.model.places import CASES

RUN = """
import os, sys, time
from turns import sharing

def note(text):
    os.write(1, f"{sys.argv[1]}{text} ".encode())

with sharing(sys.argv[2]) as turns:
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


A_SECOND_A_STEP = """
import sys, types
import jax_turns

def main(words):  # a hand-made loop
    print(f"seconds: {words[0].removeprefix('rounds=')}")

sys.modules["jax_loop"] = types.SimpleNamespace(main=main)
jax_turns.main(sys.argv[1:])
"""


def printed_by(*words):
    return subprocess.check_output([sys.executable, "-B", *words], cwd=CASES / "python", text=True)


@pytest.mark.parametrize("steps", [100, 500, 1234])
def test_jaxs_stretches_add_up_to_the_steps_asked_for_without_the_warm_up(steps):
    assert printed_by("-c", A_SECOND_A_STEP, "rounds=20000", f"rounds={steps}") == f"seconds: {steps:f}\n"


def test_the_real_jax_loop_gives_one_time(tmp_path):
    seconds = re.fullmatch(r"seconds: (.*)\n", printed_by("jax_turns.py", "rounds=2", f"turns={tmp_path / 'turns'}"))
    assert float(seconds[1]) > 0
