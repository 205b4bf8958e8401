"""Real logs, as the tools write them and as people bring them."""

import csv
import gzip
import io
import json
import lzma
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.cli.main import main
from harness.judge.tool import logtext
from harness.judge.tool.toollog import ToolLeak, parse_log
from harness.model.errors import InputError
from harness.report.sentences import sentence
from tests import handmade
from tests.support import LOGS, MIB

ROWS = list(csv.DictReader((LOGS / "expected.tsv").read_text().splitlines(), delimiter="\t"))
PLAIN = (LOGS / "malloc.sanitizer-2026.4.log").read_text()


def read(data):
    return parse_log(io.BytesIO(data if isinstance(data, bytes) else data.encode()), "log")


def reading(data):
    log = read(data)
    return log.reported_bytes, log.allocations, log.complete


def before_each_line(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


def grouped(separator):
    return lambda text: re.sub(
        r"([\d,]+) bytes", lambda m: f"{int(m[1].replace(',', '')):,}".replace(",", separator) + " bytes", text
    )


DISGUISES = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-be"),
    "colour": lambda text: re.sub(r"\d+|SUMMARY", lambda m: f"\x1b[1;31m{m[0]}\x1b[0m", text),
    "time stamps": before_each_line("2026-01-02T03:04:05.6789012Z "),
    "Open MPI tags": before_each_line("[1,3]<stdout>:"),
    "Slurm tags": before_each_line("12: "),
    "quoted": before_each_line("> "),
    "another prefix": lambda text: text.replace("=========", "[sanitizer]"),
    "fewer signs": lambda text: text.replace("=========", "====="),
    "no final newline": lambda text: text.rstrip("\n"),
    "commas": grouped(","),
    "points": grouped("."),
    "narrow spaces": grouped("\u202f"),
    "program output": lambda text: text.replace("\n", "\nstep 3: Leaked nothing; caf\xe9\n").encode("latin-1"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["log"])
def test_parse_reads_each_saved_log_as_expected(row, capsys):
    status = main(["parse", str(LOGS / row["log"]), "--json"])
    said = json.loads(capsys.readouterr().out)
    for key in ("reported_bytes", "allocations", "complete"):
        assert said[key] == json.loads(row[key] or "null")
    assert status == (0 if said["complete"] else 3)


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_a_disguised_log_reads_the_same(disguise):
    for row in ROWS:
        text = (LOGS / row["log"]).read_text()
        assert reading(disguise(text)) == reading(text), row["log"]
        assert read(disguise(text)).leaks.total() == read(text).leaks.total()


@pytest.mark.parametrize("version", ["2022.3", "2024.1", "2025.3", "2026.4"])
def test_each_backtrace_format_gives_the_source_line(version):
    (leak,) = read((LOGS / f"malloc.sanitizer-{version}.log").read_text()).leaks
    assert (leak.bytes, leak.form, leak.places[0]) == (64 * MIB, "block", "patterns.cu:43")


def test_a_heap_leak_does_not_take_the_backtrace_of_a_later_error():
    lines = ("", "Program hit an error", " Saved host backtrace", " Host Frame: f in a.c:1 [0x1]")
    error = "".join(f"========= {line}\n" for line in lines)
    assert list(read(f"========= Leaked 8 bytes at 0x1 on the device heap\n{error}").leaks) == [ToolLeak(8, "heap", ())]


def test_a_log_cut_anywhere_is_not_complete():
    for text in (PLAIN, handmade.log(*[8] * 12), (LOGS / "clean.sanitizer-2026.4.log").read_text()):
        assert not any(read(text[:length]).complete for length in range(len(text.rstrip())))
    packed = gzip.compress(PLAIN.encode())
    assert not any(read(packed[:length]).complete for length in range(2, len(packed)))


def test_ranks_in_one_stream_are_summed_and_each_must_finish():
    ranks = [before_each_line(f"[{rank}] ")(PLAIN).splitlines(keepends=True) for rank in range(3)]
    stream = [line for lines in zip(*ranks, strict=True) for line in lines]
    assert reading("".join(stream)) == (192 * MIB, 3, True)
    assert not read("".join(line for line in stream if not (line.startswith("[1]") and "SUMMARY" in line))).complete


def test_a_pasted_fragment_gives_its_figures_and_is_complete_only_with_both_summaries():
    lines = PLAIN.splitlines()
    assert reading("\n".join(lines[-2:])) == (64 * MIB, 1, True)
    assert reading(lines[-2]) == (64 * MIB, 1, False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "printed nothing"),
        ("hello\n", "no sign of"),
        ("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n", "without --leak-check full"),
    ],
)
def test_a_log_with_no_summary_says_why_and_reports_null(text, cause):
    log = read(text)
    assert cause in sentence(log.problem)
    assert log.reported_bytes is None


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"x" * (3 * MIB), "longer than the limit"),
        (lzma.compress(b"a"), "xz"),
        (gzip.compress(b"a")[:10] + b"\xff" * 20, "damaged"),
    ],
    ids=["long", "xz", "bad"],
)
def test_what_cannot_be_read_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


@given(st.lists(st.integers(1, 1 << 45), max_size=20), st.sampled_from(list(DISGUISES.values())), st.integers(64, 900))
def test_any_leaks_in_any_disguise_and_any_block_size_add_up(sizes, disguise, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logtext, "BLOCK", block)
        log = read(disguise(handmade.log(*[(size, "at 0x1", 7) for size in sizes])))
    assert (log.reported_bytes, log.allocations, log.complete) == (sum(sizes), len(sizes), True)
    assert sorted(leak.bytes for leak in log.leaks.elements()) == sorted(sizes)


@given(st.lists(st.tuples(st.integers(0, len(PLAIN)), st.integers(0, 40), st.binary(max_size=12)), max_size=6))
def test_fuzzed_logs_give_a_reading_or_a_message(edits):
    data = PLAIN.encode()
    for start, length, replacement in edits:
        data = data[:start] + replacement + data[start + length :]
    try:
        log = read(data)
    except InputError as error:
        assert str(error).startswith("log: ")
    else:
        assert not log.complete or (b"LEAK SUMMARY" in data and log.reported_bytes is not None)


@pytest.mark.parametrize(
    ("name", "lost", "finding", "status"),
    [
        ("malloc.cuda-memcheck-11.8", "20GiB", "missed", 1),
        ("array.sanitizer-2026.4", "64MiB", "partial", 1),
        ("malloc.sanitizer-2026.4", "66M", "detected", 0),
        ("pinned.sanitizer-2026.4", "0", "detected", 0),
        ("clean.sanitizer-2026.4", "0", "clean", 0),
        ("malloc_then_abort.sanitizer-2026.4", "64MiB", "inconclusive", 3),
    ],
)
def test_a_log_is_judged_against_a_measured_loss(name, lost, finding, status, capsys):
    assert main(["parse", str(LOGS / f"{name}.log"), "--lost", lost, "--json"]) == status
    assert json.loads(capsys.readouterr().out)["finding"] == finding


ACCESSES = {
    "at 0x90 in /src/solver.cu:12:poke(int*)": ("poke(int*)", "solver.cu:12"),
    "at 0x00000090 in void ns::fill<float>(float*)": ("void ns::fill<float>(float*)", None),
    "at poke(int *, long)+0x90 in /src/solver.cu:12": ("poke(int *, long)", "solver.cu:12"),
}


@pytest.mark.parametrize(("where", "expected"), ACCESSES.items())
def test_an_invalid_access_is_read_in_each_releases_form_however_long_the_log(where, expected):
    """The places are hand-made, in a real log."""
    real = (LOGS / "bad_write.sanitizer-2025.3.log").read_text().replace("at poke(int *, long)+0x90", where)
    start, end = real.index("========= Invalid"), real.index("========= Program hit")
    (access,) = parse_log(io.BytesIO((real[:start] + real[start:end] * 9000 + real[end:]).encode()), "log").accesses
    assert (access.kernel, access.site, access.launched_at, access.count) == (*expected, "libs.cu:16", 9000)


def test_a_handled_api_error_is_no_memory_error():
    real = (LOGS / "bad_write.sanitizer-2025.3.log").read_text()
    text = real[: real.index("========= Invalid")] + real[real.index("========= Program hit") :]
    assert (
        parse_log(io.BytesIO(text.replace("unspecified launch failure", "Invalid address").encode()), "log").accesses
        == []
    )


def parsed(path, capsys, *options):
    status = main(["parse", str(path), "--json", *options])
    return status, json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("name", "status", "reported", "listed", "words"),
    [
        ("handmade/records-only.log", 3, None, 3 * MIB, "lists 3 MiB of leaks"),
        ("handmade/no-injection-library.log", 3, None, 0, "Unable to find injection library libsanitizer"),
        ("handmade/leak-run-then-initcheck-run.log", 0, 512, 512, ""),
        ("handmade/zero-after-kernel-fault.log", 3, 0, 0, "proves nothing"),
        ("handmade/zero-after-uvm-fault.log", 3, 0, 0, "proves nothing"),
        ("xml/leak.sanitizer-2025.3.xml", 0, 64 * MIB, 64 * MIB, ""),
        ("xml/fault.sanitizer-2025.3.xml", 0, 400, 400, ""),
        ("xml/clean.sanitizer-2025.3.xml", 3, None, 0, "does not say whether the leak check ran"),
    ],
)
@pytest.mark.parametrize("saved", ["CRLF", "BOM", "PowerShell", "gzip", "no final newline"])
def test_logs_in_the_shapes_that_people_post(name, status, reported, listed, words, saved, tmp_path, capsys):
    data = DISGUISES[saved]((LOGS / name).read_text())
    (tmp_path / "log").write_bytes(data if isinstance(data, bytes) else data.encode())
    found, said = parsed(tmp_path / "log", capsys)
    assert (found, said["reported_bytes"], said["listed_bytes"]) == (status, reported, listed)
    assert words in (said["problem"] or "")


def test_xml_that_is_cut_short_or_at_the_print_limit_is_not_complete():
    text = (LOGS / "xml/leak.sanitizer-2025.3.xml").read_text()
    assert not any(read(text[:length]).complete for length in range(len(text.rstrip())))
    record = text[text.index("<record>") : text.index("</ComputeSanitizerOutput>")]
    assert "--print-limit 0" in sentence(read(text.replace(record, record * 100)).problem)


@pytest.mark.parametrize("other", ["initcheck", "racecheck"])
def test_a_run_of_another_check_beside_a_leak_run_is_not_a_cut(other):
    text = (LOGS / f"{other}.sanitizer-2025.3.log").read_text()
    assert reading(PLAIN + text) == reading(text + PLAIN) == (64 * MIB, 1, True)
    assert not read(PLAIN + text[: text.rindex("=========")]).complete


def test_a_zero_after_a_fault_is_no_miss_either(capsys):
    assert parsed(LOGS / "handmade/zero-after-kernel-fault.log", capsys, "--lost", "1G")[1]["finding"] == "inconclusive"


@pytest.mark.parametrize(
    ("record", "finding"),
    [
        ("A kind of error that no release has had yet", "inconclusive"),
        ('Program hit cudaErrorAssert (error 710) due to "assert" on CUDA API call to cudaFree.', "inconclusive"),
        ('Program hit cudaErrorNotReady (error 600) due to "not ready" on CUDA API call to cudaEventQuery.', "missed"),
        ("CUDA API Error: No CUDA context is current to the calling thread", "missed"),
    ],
)
def test_a_zero_is_believed_only_beside_errors_that_leave_the_context_alive(tmp_path, capsys, record, finding):
    lines = "COMPUTE-SANITIZER", record, "LEAK SUMMARY: 0 bytes leaked in 0 allocations", "ERROR SUMMARY: 1 error"
    (tmp_path / "tool.log").write_text("".join(f"========= {line}\n" for line in lines))
    assert parsed(tmp_path / "tool.log", capsys, "--lost", "1G")[1]["finding"] == finding
