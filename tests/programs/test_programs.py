"""The real judge on the real captures of this folder's programs."""

import re
import tarfile
import tomllib
from pathlib import Path

import pytest

from harness.judge.policy.gate import exit_status
from harness.report import scopes
from harness.report.text import explanation
from harness.runner.judging import report_at
from tests.support import MIB

HERE = Path(__file__).parent
ANSWERS = [
    (next(HERE.glob(f"{name}.*")), shape, answer)
    for name, shapes in tomllib.loads((HERE / "answers.toml").read_text()).items()
    for shape, answer in shapes.items()
]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with tarfile.open(HERE / "runs.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize(("source", "shape", "answer"), ANSWERS, ids=[shape for _, shape, _ in ANSWERS])
def test_each_program_gets_its_right_answer(runs, source, shape, answer):
    report = report_at(runs / shape)
    (result,) = report.results
    assert exit_status(report) == answer["status"], result.reason
    assert abs(result.unexplained_bytes) <= 4 * MIB

    said = result.reason + explanation(result, "program", [])
    lines = enumerate(source.read_text().splitlines(), start=1)
    marked = [f"{source.name}:{number}" for number, line in lines if re.search(rf"(#|/\*|//) {shape}( \*/)?$", line)]
    assert bool(marked) == bool(answer["status"])
    assert [place for place in marked if not re.search(rf"{place}\b", said)] == []
    assert answer.get("remedy", "") in said
    assert answer.get("held_by", "") in said
    assert answer.get("note", "") in " ".join(result.notes)
    assert answer.get("range") in (None, *(item.range for item in result.items if item.blamed))
    not_passed = [scope.name.rpartition("::")[2] for scope in scopes.tests_of(result) if scope.outcome != "passed"]
    assert not_passed == answer.get("tests", [])
    if pool := answer.get("pool"):
        (seen,) = (each for each in result.pools if each.allocator == pool and each.used_bytes is not None)
        assert pool == "JAX" or seen.used_bytes == seen.counter_bytes

    lost = [item for item in result.items if item.blamed and item.space != "host"]
    if "mib" in answer:
        assert sum(item.bytes for item in lost) / MIB == pytest.approx(answer["mib"], rel=0.1)
    if "count" in answer and any(item.at_least for item in lost):
        assert answer["count"] // 3 <= sum(item.count for item in lost) <= answer["count"]
    elif "count" in answer:
        assert sum(item.count for item in lost) == answer["count"]


def test_the_runs_name_no_machine(runs):
    """CuPy's wheels name the folders in which they were built."""
    text = "".join(path.read_text() for path in runs.rglob("*") if path.is_file())
    assert not re.findall(r"/home/|/root/|/tmp/|/opt/(?!pyenv/)|/work/(?!cupy/)|GPU-[0-9a-f]{8}-", text)
