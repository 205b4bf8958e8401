"""The probe under threads, under AddressSanitizer and ThreadSanitizer, and with a damaged file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.model.places import REPRODUCERS
from harness.record.capture.reader import read_capture
from harness.record.capture.scratch import headers


@pytest.fixture(scope="module")
def plain(rigs):
    return rigs("plain")


@pytest.fixture(scope="module")
def stress(plain):
    return plain.compile("stress.c")


def test_threads_leave_an_exact_live_table_and_the_sanitizer_finds_nothing(any_rig):
    rig = any_rig
    capture = rig.capture_of(rig.compile("stress.c"), 2000, 1500)
    assert {(holding.bytes, holding.torn_down) for holding in capture.holdings} == {(24, True)}
    assert (sum(holding.count for holding in capture.holdings), capture.end.launches, capture.measured) == (
        12000,
        16000,
        (0, 0),
    )
    references = rig.compile(REPRODUCERS / "vmm/references.c")
    assert rig.capture_of(references, "retain", "release", "release-again", "unmap").holdings == []


def test_the_scratch_file_follows_what_is_live_not_how_many_calls_ran(plain, stress):
    few, many, live = (plain.capture_of(stress, *counts) for counts in ((7000, 0), (70_000, 0), (0, 12_500)))
    assert many.scratch_bytes < 1.5 * few.scratch_bytes
    assert len(many.checkpoints) <= 256
    assert live.scratch_bytes / 100_000 < 200


@pytest.fixture(scope="module")
def scratch_bytes(plain, stress):
    path, header = plain.scratch_of(stress, 5, 2)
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
    record = read_capture(path, header, {})
    assert record.status == "unreadable" or all(holding.site < len(record.sites) for holding in record.holdings)


def test_each_of_many_kernels_is_metered_only_on_its_first_launch(plain):
    program = plain.compile("kernels.c")
    few, many = (plain.capture_of(program, 1500, rounds) for rounds in (1, 200))
    assert few.readings >= 1500
    assert many.readings - few.readings < 1500


@pytest.mark.parametrize("frames", [0, 100])
def test_a_line_stays_one_site_when_the_meter_has_had_its_share(plain, frames):
    capture = plain.capture_of(plain.compile("streams.c", "-O0"), 500, frames, DOUBLE_BUSY="1")
    (site,) = (site for site in capture.sites if site.kind == "stream")
    assert 0 < site.disturbed < site.allocated == 500


def test_another_threads_allocation_is_never_charged_to_a_call(plain, stress):
    capture = plain.capture_of(stress, 5000, 0)
    assert sum(site.allocated for site in capture.sites if site.cause == "stream") == 400
    assert sum(abs(amount) for site in capture.sites for amount in site.charged) <= 2 * 800 * (2 << 20)


def test_past_the_limit_on_sites_bytes_stay_exact_and_the_capture_says_so(rigs):
    rig = rigs("four-sites")
    capture = rig.capture_of(rig.compile("stress.c"), 10, 5)
    assert (capture.sites_full, sum(holding.total for holding in capture.holdings)) == (True, 8 * 5 * 24)
    assert all(capture.sites[holding.site].stackless for holding in capture.holdings)
