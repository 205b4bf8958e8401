"""The record reader, and the files that users store."""

import json
import shutil

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.assets import load_catalogue
from harness.model.cases import CaseFile
from harness.model.errors import InputError
from harness.model.manifest import PROBE
from harness.model.records import Capture
from harness.model.results import Report
from harness.model.units import parse_size, rank_list
from harness.model.waivers import Baseline, Suppressions
from harness.runner.judging import report_of
from harness.store import files
from harness.store.archive import opened
from harness.store.files import read_json, read_toml, write_json
from harness.store.merge import copy_records, read_run
from tests.handmade import block, log, make_run, process
from tests.support import MIB, ROOT

FORMATS = ROOT / "tests/formats"


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [*([path] if path else []), *(place for key, child in children for place in places(child, (*path, key)))]


@pytest.fixture(scope="module")
def samples(recording):
    cases = ("growth/cache", "green/create-destroy", "local/8-kib-remedy", "handles/cublas", "host/memcpy-loop-leaky")
    return [(recording.records / case / "1-ranks/probe/0/process-0.json").read_text() for case in cases]


@given(st.data())
def test_a_fuzzed_record_is_judged_or_called_damaged(samples, tmp_path_factory, data):
    record = json.loads(data.draw(st.sampled_from(samples)))
    values = st.sampled_from([0, -1, 1, 7, 1 << 40, 1 << 70, None, "", "device", [], [0, 0], {}, 1.5, True])
    for _ in range(data.draw(st.integers(1, 3))):
        section = data.draw(st.sampled_from(sorted(set(record) - {"format"})))
        *parents, last = data.draw(st.sampled_from(places(record[section], (section,))))
        holder = record
        for key in parents:
            holder = holder[key]
        holder[last] = json.loads(json.dumps(data.draw(values)))
    (result,) = report_of(*make_run(tmp_path_factory.mktemp("fuzz"), record, log())).results
    assert result.finding != "skipped"
    assert "damaged" not in result.reason or result.finding == "inconclusive"


@given(st.lists(st.builds(block, st.integers(1, 1 << 40), count=st.integers(1, 99), freed=st.booleans()), max_size=5))
def test_a_record_reads_back_as_it_was_written(tmp_path_factory, blocks):
    path = tmp_path_factory.mktemp("record") / "process.json"
    write_json(path, process(*blocks))
    assert read_json(path, Capture) == process(*blocks)


def test_unknown_keys_in_records_are_ignored(tmp_path):
    record = msgspec.to_builtins(process(block(MIB))) | {"added_later": [1]}
    assert report_of(*make_run(tmp_path, record, log(MIB))).results[0].finding == "detected"


@pytest.mark.parametrize("name", ["manifest.json", "pass.json", "process-0.json"])
def test_a_newer_format_is_refused_clearly(tmp_path, name):
    folder, manifest = make_run(tmp_path, process(), log())
    path = folder.path / name if name == "manifest.json" else folder.rank(manifest.jobs[1], PROBE, 0).path / name
    path.write_text('{"format": 99, "anything": "else"}')
    with pytest.raises(InputError, match=f"{name}: format 99 is newer .* upgrade leakcov"):
        report_of(folder, read_run(folder))


def test_a_record_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(files.MAX_JSON_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 256 MiB"):
        read_json(tmp_path / "huge.json", Capture)


def test_what_the_first_release_stored_still_opens_whole():
    folder = FORMATS / "1"
    stored = read_json(folder / "report.json", Report)
    with opened(folder / "run.tar.xz") as run:
        fresh = report_of(run, read_run(run))
    keys = ("key", "finding", "program", "reported_bytes", "leaked_bytes", "measured_bytes")
    assert [[getattr(r, key) for key in keys] for r in fresh.results] == [
        [getattr(r, key) for key in keys] for r in stored.results
    ]
    assert read_toml(folder / "baseline.toml", Baseline).scope[0].known
    assert read_toml(folder / "suppressions.toml", Suppressions).rule[0].cap > 0
    assert read_toml(folder / "cases.toml", CaseFile).case[0].leaks


CASE = '[[case]]\nid = "mine/one"\nclaim = "Café."\nsource = "runtime/malloc.c"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_toml_files_may_come_from_windows(tmp_path, encoding):
    (tmp_path / "mine.toml").write_bytes(CASE.replace("\n", "\r\n").encode(encoding))
    assert load_catalogue([tmp_path])["mine/one"].case.claim == "Café."


@pytest.mark.parametrize(
    ("kind", "text", "words"),
    [
        (CaseFile, CASE + "leeks = []", "leeks"),
        (CaseFile, CASE + 'leaks = [{ bytes = "many" }]', r"leaks\[0\].bytes"),
        (CaseFile, CASE + "leaks = [{ count = 2 }]", "block_bytes"),
        (CaseFile, CASE.replace("mine/one", "../up"), r"\.id"),
        (CaseFile, "[[case]\n", "line 1"),
        (Baseline, "[[scope]]\ntool = 'x'", "version"),
        (Baseline, "format =\xa01", r"line 1.*\\xa0"),
        (Baseline, "format = 2", "newer"),
        (Baseline, "scopes = []", "scopes"),
        (Suppressions, "[[rule]]\nlibrary = 'x'\nmax_bytes = 1", "reason"),
        (Suppressions, "[[rule]]\nlibrary = 'x'\nreason = 'y'", "max_bytes"),
        (Suppressions, "[[rule]]\nlibrary = 'x'\nreason = 'y'\nmax_bytes = 'lots'", "max_bytes"),
        (Suppressions, "[[rule]]\nreason = 'y'\nmax_bytes = 1", "library"),
    ],
)
def test_a_bad_file_names_itself_and_its_key(tmp_path, kind, text, words):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.toml: .*{words}"):
        read_toml(tmp_path / "bad.toml", kind)


def test_a_case_id_is_used_once(tmp_path):
    shutil.copy(ROOT / "cases/vmm.toml", tmp_path)
    assert "is used twice" in load_catalogue([tmp_path]).errors[0]


@pytest.mark.parametrize(
    ("text", "count"), [("20GiB", 20 << 30), ("20G", 20 << 30), ("1.5 GB", 1_500_000_000), ("40", 40), ("4 bytes", 4)]
)
def test_sizes(text, count):
    assert parse_size(text) == count


def test_ranks_fold_into_runs():
    assert (rank_list([5, 0, 2, 1]), rank_list([3])) == ("ranks 0-2, 5", "rank 3")


def test_runs_that_differ_only_in_a_log_are_not_merged(tmp_path):
    first, second = (make_run(tmp_path / name, process(), text)[0] for name, text in (("a", log()), ("b", log(8))))
    copy_records(first, first)
    with pytest.raises(InputError, match="different records of made/up"):
        copy_records(second, first)
