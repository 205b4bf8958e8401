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
import stretches

def main(words):  # a hand-made loop
    print(f"seconds: {words[0].removeprefix('rounds=')}")

sys.modules[f"{sys.argv[1]}_loop"] = types.SimpleNamespace(main=main)
stretches.main(*sys.argv[1:])
"""


def printed_by(*words):
    return subprocess.check_output([sys.executable, "-B", *words], cwd=CASES / "python", text=True)


@pytest.mark.parametrize("framework", ["jax", "cupy"])
@pytest.mark.parametrize("steps", [100, 2500, 6789])
def test_stretches_add_up_to_the_steps_asked_for_without_the_warm_up(framework, steps):
    printed = printed_by("-c", A_SECOND_A_STEP, framework, "rounds=20000", f"rounds={steps}")
    assert printed == f"seconds: {steps:f}\n"


def test_the_real_jax_loop_gives_one_time(tmp_path):
    printed = printed_by("stretches.py", "jax", "rounds=2", f"turns={tmp_path / 'turns'}")
    seconds = re.fullmatch(r"seconds: (.*)\n", printed)
    assert float(seconds[1]) > 0
