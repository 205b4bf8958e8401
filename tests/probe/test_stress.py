"""The probe under threads, under AddressSanitizer and ThreadSanitizer, and with a damaged file."""

import platform
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.build.probe import SOURCES
from harness.model import places
from harness.observe.books import read_book
from harness.observe.scratch import headers
from tests.support import ROOT, build_doubles, compile_c


def build_all(folder, *flags):
    build_doubles(folder, *flags)
    compile_c(folder / "probe.so", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", *flags, *SOURCES.rglob("*.c"))
    link = (*flags, f"-L{folder}", "-lcuda")
    compile_c(folder / "stress", ROOT / "tests/probe/stress.c", *link)
    compile_c(folder / "vmm", places.C_SOURCES / "vmm/references.c", *link)
    return folder


def record_of(folder, scratch, program, *words):
    scratch.mkdir(exist_ok=True)
    environment = {
        "LD_LIBRARY_PATH": folder,
        "CUDA_INJECTION64_PATH": folder / "probe.so",
        "LEAKCOV_SCRATCH": scratch,
        "LEAKCOV_CUPTI": folder / "libcuda.so.1",
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    # The sanitizers of GCC 12 cannot cope with the address randomisation of recent kernels.
    fixed = ["/usr/bin/setarch", platform.machine(), "-R"]
    prefix = fixed if subprocess.run([*fixed, "true"], capture_output=True, check=False).returncode == 0 else []
    done = subprocess.run(
        [*prefix, folder / program, *map(str, words)], env=environment, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    ((path, header),) = headers(scratch)
    return read_book(path, header)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return build_all(tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
def test_threads_leave_an_exact_ledger_and_the_sanitizer_finds_nothing(tmp_path, sanitizer):
    folder = build_all(tmp_path / "built", f"-fsanitize={sanitizer}")
    record = record_of(folder, tmp_path / "threads", "stress", 2000, 1500)
    assert {(holding.bytes, holding.torn_down) for holding in record.holdings} == {(24, True)}
    assert (sum(holding.count for holding in record.holdings), record.end.launches, record.measured) == (
        12000,
        16000,
        (0, 0),
    )
    assert record_of(folder, tmp_path / "vmm", "vmm", "retain", "release", "release-again", "unmap").holdings == []


def test_the_scratch_file_follows_what_is_live_not_how_many_calls_ran(plain, tmp_path):
    few, many, live = (record_of(plain, tmp_path / str(n), "stress", *n) for n in ((1000, 0), (50_000, 0), (0, 12_500)))
    assert many.scratch_bytes < 1.5 * few.scratch_bytes
    assert len(many.checkpoints) <= 256
    assert live.scratch_bytes / 100_000 < 200


@pytest.fixture(scope="module")
def scratch_bytes(plain):
    record_of(plain, plain / "scratch", "stress", 5, 2)
    ((path, header),) = headers(plain / "scratch")
    return path.read_bytes()[: header.used]


@given(st.data())
def test_a_damaged_scratch_file_gives_a_record_or_says_unreadable(scratch_bytes, tmp_path_factory, data):
    damaged = bytearray(scratch_bytes)
    in_use = [at for at in range(0, len(damaged), 8) if any(damaged[at : at + 8])]
    for at in data.draw(st.lists(st.sampled_from(in_use), min_size=1, max_size=8)):
        damaged[at : at + 8] = data.draw(st.binary(min_size=8, max_size=8))
    folder = tmp_path_factory.mktemp("damaged")
    (folder / "scratch-1").write_bytes(damaged[: data.draw(st.sampled_from([len(damaged), len(damaged) // 2, 100]))])
    ((path, header),) = headers(folder)
    record = read_book(path, header)
    assert record.status == "unreadable" or all(holding.account < len(record.accounts) for holding in record.holdings)


def test_another_threads_allocation_is_never_booked_to_a_call(plain, tmp_path):
    record = record_of(plain, tmp_path, "stress", 5000, 0)
    assert sum(account.made for account in record.accounts if account.cause == "stream") == 400
    assert sum(abs(amount) for account in record.accounts for amount in account.booked) <= 2 * 800 * (2 << 20)


def test_past_the_limit_on_accounts_bytes_stay_exact_and_the_book_says_so(tmp_path):
    book = record_of(build_all(tmp_path / "built", "-DMAX_ACCOUNTS=4"), tmp_path / "scratch", "stress", 10, 5)
    assert (book.accounts_full, sum(holding.total for holding in book.holdings)) == (True, 8 * 5 * 24)
    assert all(book.accounts[holding.account].stackless for holding in book.holdings)
