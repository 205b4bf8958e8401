"""The tutorial's commands, as written, against the driver double and a hand-made tool."""

import re
import shlex
import shutil
import sys
from pathlib import Path

from tests.support import ROOT

TEXT = (ROOT / "docs/tutorial.md").read_text()
STEPS = re.findall(r"```sh\n(leakcov audit .*?)\n```\n\n```text\n(.*?)```", TEXT, re.DOTALL)
VERDICT = r"^  (?:program|tool): .*"


def test_each_audit_gives_the_verdict_that_the_tutorial_shows(leakcov):
    shutil.copytree(ROOT / "docs/tutorial", leakcov.folder / "docs/tutorial")
    path = f"{leakcov.tool('honest').parent}:{Path(sys.executable).parent}:{leakcov.environment['PATH']}"
    statuses = []
    for command, shown in STEPS:
        ran = leakcov(*shlex.split(command)[1:], env={"PATH": path})
        statuses.append(ran.status)
        assert re.findall(VERDICT, ran.stderr, re.MULTILINE) == re.findall(VERDICT, shown, re.MULTILINE) != []
    assert statuses == [1, 1, 0]


def test_the_stored_run_gives_the_second_audits_output_with_no_gpu(bare):
    shutil.copytree(ROOT / "docs/tutorial", bare.folder / "docs/tutorial")
    (command,) = re.findall(r"^leakcov (report docs/.*)", TEXT, re.MULTILINE)
    ran = bare(*shlex.split(command))
    _, shown = STEPS[1]
    assert ran.status == 1
    assert set(shown.splitlines()) - set(ran.said.splitlines()) == {"  ..."}


def test_the_code_that_it_shows_is_the_programs():
    broken, mended = re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL)
    assert broken in (ROOT / "docs/tutorial/player.py").read_text()
    assert mended in (ROOT / "docs/tutorial/player_fixed.py").read_text()
