"""Runs small programs on the real probe, over the driver double, and judges their captures."""

import sys
import textwrap
from dataclasses import dataclass

import pytest

from harness.judge.memory.analysis import analyse
from harness.judge.policy.program import faults
from harness.model.manifest import FAIL_ON
from harness.model.records import PROCESS_METER, Capture
from tests.support import DOUBLES, MIB

PRELUDE = """from fake_cuda import *; import os, random, time; start(); blocks, other = [], alloc(MIB)
def work(count=1): [launch(other) for _ in range(count)]
def tidy(): [free(block) for block in blocks], blocks.clear()
"""


@dataclass
class Judged:
    capture: Capture

    @property
    def items(self):
        return analyse(self.capture, PROCESS_METER).items

    @property
    def piles(self):
        return [item for item in self.items if item.trend]

    @property
    def answer(self):
        """The class, the reason and the MiB of each item that rose."""
        return [(item.item_class, item.trend, item.bytes / MIB) for item in self.piles]

    @property
    def fails(self):
        return bool(faults(self.items, FAIL_ON, 16 * MIB))


@pytest.fixture(scope="session")
def judged(rigs):
    rig = rigs("plain")

    def run(body, stopped=False, **settings):
        script = rig.work / "app.py"
        script.write_text(PRELUDE + textwrap.dedent(body).strip() + "\nfree(other)\n")
        capture = rig.capture_of(sys.executable, "-S", script, PYTHONPATH=DOUBLES, **settings)
        capture.stopped = stopped
        return Judged(capture)

    return run
