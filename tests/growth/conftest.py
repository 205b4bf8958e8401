"""Runs small programs on the real probe, over the driver double, and judges their books."""

import sys
import textwrap
from dataclasses import dataclass

import pytest

from harness.judge.memory.statement import statement
from harness.judge.policy.program import faults
from harness.model.manifest import FAIL_ON
from harness.model.records import PROCESS_METER, Book
from tests.support import DOUBLES, MIB

PRELUDE = """from fake_cuda import *; import os, random, time; start(); blocks, other = [], alloc(MIB)
def work(count=1): [launch(other) for _ in range(count)]
def tidy(): [free(block) for block in blocks], blocks.clear()
"""


@dataclass
class Judged:
    book: Book

    @property
    def lines(self):
        return statement(self.book, PROCESS_METER).lines

    @property
    def piles(self):
        return [line for line in self.lines if line.trend]

    @property
    def answer(self):
        """The class, the reason and the MiB of each line that rose."""
        return [(line.item_class, line.trend, line.bytes / MIB) for line in self.piles]

    @property
    def fails(self):
        return bool(faults(self.lines, FAIL_ON, 16 * MIB))


@pytest.fixture(scope="session")
def judged(rigs):
    rig = rigs("plain")

    def run(body, stopped=False, **settings):
        script = rig.work / "app.py"
        script.write_text(PRELUDE + textwrap.dedent(body).strip() + "\nfree(other)\n")
        book = rig.book_of(sys.executable, "-S", script, PYTHONPATH=DOUBLES, **settings)
        book.stopped = stopped
        return Judged(book)

    return run
