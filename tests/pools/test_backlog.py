"""PyTorch's events wait to be booked in bulk. Nothing that reads the book may be able to tell."""

import ctypes

import pytest
from msgspec.structs import replace

from harness.build.toolkit import find_toolkit
from harness.observe.books import read_book
from harness.observe.chunks import Chunks
from harness.observe.layout import STRUCTURES
from harness.observe.scratch import headers
from tests.support import MIB, compile_c

RANGES = """#include <nvtx3/nvToolsExt.h>
void push(const char *name) { nvtxRangePushA(name); }
void pop(void) { nvtxRangePop(); }
"""
RANDOM_PROGRAM = """
    import glob, random, shutil
    chance, live = random.Random({seed}), []
    lines = [eval("\\n" * number + "lambda size: Tensor(size)") for number in range(6)]
    def save(name):
        os.mkdir(name); shutil.copy(*glob.glob(os.environ["LEAKCOV_SCRATCH"] + "/scratch-*"), name)
    ranges = ctypes.CDLL("./ranges.so")
    def make(line):
        in_range = phase == 2 and line is lines[0]
        if phase < 2 and line is lines[0]: return
        if in_range: ranges.push(b"early")
        live.append(line(512 * chance.randint(1, 50 + phase)))
        if in_range: ranges.pop()
    def act():
        work = [2, 6, 1] if phase or number > 900 else [0, 0, 0]  # so that accounts have few periods at first
        action = chance.choices(["make", "drop", "copy", "launch", "wait"], [births, 10, *work])[0]
        if action == "make": make(chance.choice(lines))
        if action == "drop" and live: live.pop(chance.choice([-1, -1, 0, len(live) // 2]))
        if action == "copy" and live: cuda.cuMemcpyDtoH_v2(None, c_uint64(chance.choice(live).data_ptr()), c_size_t(0))
        if action == "launch": launch()
        if action == "wait": cuda.cuCtxSynchronize()
    for phase in range(12):
        births = chance.choice([2, 10, 14]) if phase else 10
        for number in range(1200):
            act()
            if number == 900 and phase % 4 == 3: time.sleep(0.06)
        save(f"waiting-{{phase}}")
        cuda.leakcov_suspects(c_uint64(0), None, c_uint64(0))
        save(f"booked-{{phase}}")
"""


@pytest.fixture
def nvtx(leakcov):
    source = leakcov.folder / "ranges.c"
    source.write_text(RANGES)
    headers_folder = find_toolkit().include("nvtx3/nvToolsExt.h")
    compile_c(leakcov.folder / "ranges.so", source, "-shared", "-fPIC", f"-I{headers_folder}", "-ldl")


def events_waiting(folder):
    ((path, header),) = headers(folder)
    backlogs = Chunks(bytearray(path.read_bytes()), header.used).each("backlog")
    return sum(backlog.count for backlog in backlogs.values())


def tensors_of(folder):
    ((path, header),) = headers(folder)
    book = read_book(path, header, {})
    assert book.status == "attached"
    return book.pools, [replace(account, levels=[]) for account in book.accounts], book.holdings


@pytest.mark.parametrize("seed", range(3))
def test_the_sealer_books_what_waits_just_as_the_probe_does(pooled, leakcov, nvtx, seed):
    pooled(RANDOM_PROGRAM.format(seed=seed))
    pairs = [(leakcov.folder / f"waiting-{phase}", leakcov.folder / f"booked-{phase}") for phase in range(12)]
    assert sum(events_waiting(waiting) for waiting, _ in pairs) > 200
    for waiting, booked in pairs:
        assert events_waiting(booked) == 0
        assert tensors_of(waiting) == tensors_of(booked)


def test_a_damaged_backlog_gives_a_record_or_says_unreadable(pooled, leakcov, nvtx):
    pooled(RANDOM_PROGRAM.format(seed=0))
    ((path, header),) = headers(max(leakcov.folder.glob("waiting-*"), key=events_waiting))
    chunks = Chunks(bytearray(path.read_bytes()), header.used)
    ((backlog, _),), (account, _) = chunks.spans["backlog"], chunks.spans["account"][-1]
    places = [*range(backlog, backlog + 160, 8), *range(account, account + ctypes.sizeof(STRUCTURES["account"]), 8)]
    statuses = set()
    for at in places:
        path.write_bytes(chunks.data[:at] + (-77 << 20).to_bytes(8, "little", signed=True) + chunks.data[at + 8 :])
        statuses.add(read_book(path, header, {}).status)
    assert statuses == {"attached", "unreadable"}


@pytest.mark.parametrize("death", ["os._exit(0)", "os.kill(os.getpid(), 9)", "os.abort()"])
def test_a_pile_that_begins_just_before_a_sudden_death_is_found_whole(pooled, death):
    ran = pooled(f"""
        Tensor(512 * MIB); kept = []
        for step in range(100):
            output = Tensor(2 * MIB); launch()
            if step >= 40: kept.append(output)
            del output
        {death}
    """)
    assert [(pile["site"], pile["bytes"]) for pile in ran.items("growth")] == [("app.py:5", 120 * MIB)]
    assert ran.result["pools"][0]["used_bytes"] == ran.result["pools"][0]["counter_bytes"] == 120 * MIB


@pytest.mark.parametrize("end", ["pass", "os._exit(0)"])
@pytest.mark.parametrize(("when", "status"), [("after", 0), ("before", 1)])
def test_a_copy_keeps_its_place_among_the_births(pooled, end, when, status):
    ran = pooled(f"""
        Tensor(512 * MIB); results = []
        def fetch(tensor): cuda.cuMemcpyDtoH_v2(None, c_uint64(tensor.data_ptr()), c_size_t(0))
        for step in range(200):
            results.append(Tensor(2 * MIB)); launch()
            if "{when}" == "before": fetch(results[-1])
        for index in range(200): fetch(results[index if "{when}" == "after" else 0])
        results.clear(); {end}
    """)
    assert ran.status == status


def test_a_failed_allocation_counts_the_tensors_that_waited(pooled):
    ran = pooled("held = [Tensor(4 * MIB) for _ in range(100)]; allocator.refuse(64 * MIB); os._exit(1)")
    (book,) = ran.out.glob("records/audit/**/process-0.json")
    assert f'"pool_held":{400 * MIB}' in book.read_text()


def test_an_address_that_is_handed_out_twice_makes_the_pool_opaque(pooled):
    ran = pooled("for step in range(40): allocator.made(c_void_p(4096 + 512 * min(step, 30)), c_size_t(512))")
    assert "used_bytes" not in ran.result["pools"][0]


def test_a_busy_line_that_enters_a_range_is_booked_to_it(pooled, nvtx):
    ran = pooled("""
        ranges = ctypes.CDLL("./ranges.so"); Tensor(512 * MIB); kept = []
        for step in range(100):
            if step == 40: ranges.push(b"validate")
            output = Tensor(2 * MIB); launch()
            if step >= 40: kept.append(output)
    """)
    assert [(pile["bytes"], pile["range"]) for pile in ran.items("growth")] == [(120 * MIB, "validate")]


def test_threads_leave_an_exact_book(pooled):
    ran = pooled("""
        from concurrent.futures import ThreadPoolExecutor
        import threading
        device_lock = threading.Lock()
        def work(thread):
            start()
            for step in range(3000):
                address = (thread << 32) + 512 * step
                with device_lock: allocator.made(c_void_p(address), c_size_t(512))
                launch(); cuda.cuMemcpyDtoH_v2(None, c_uint64(address), c_size_t(0))
                if step % 100 == 0: cuda.leakcov_suspects(c_uint64(0), None, c_uint64(0)); continue
                with device_lock: allocator.released(c_void_p(address), c_size_t(512))
        list(ThreadPoolExecutor(4).map(work, range(1, 5)))
    """)
    assert ran.result["pools"][0]["used_bytes"] == 4 * 30 * 512
