"""Growth, accumulation, or neither: one small program for each reason."""

from textwrap import dedent

import pytest

from harness.model.analysis import Rate
from tests.support import MIB

PILE = "for step in range(40): blocks.append(alloc(MIB)); launch(blocks[-1])"
GROWTH = [("growth", "abandoned", 40)]
USED, BOUNDED = [("accumulation", "used", 40)], [("accumulation", "bounded", 40)]

PROGRAMS = {
    "a history that is never read": (PILE, GROWTH),
    "the same, never used at all": ("for _ in range(40): blocks.append(alloc(MIB)); work()", GROWTH),
    "the same, with no kernel": ("for _ in range(40): blocks.append(alloc(MIB)); copy(blocks[-1])", GROWTH),
    "each reads the one before": ("for _ in range(40): blocks.append(alloc(MIB)); launch(*blocks[-2:])", GROWTH),
    "only the last is read": (f"{PILE}\nlaunch(blocks[-1])", GROWTH),
    "each is copied back in its own step": (f"{PILE}; cuda.cuMemcpyDtoH_v2(None, blocks[-1], c_size_t(0))", GROWTH),
    "a pile that begins late": (
        "for step in range(500): blocks.append(alloc(MIB)); work(); step < 460 and tidy()",
        GROWTH,
    ),
    "a thread for each request": (
        """
        from threading import Thread
        for _ in range(40):
            thread = Thread(target=lambda: (start(), blocks.append(alloc(MIB)), work()))
            thread.start(), thread.join()
        """,
        GROWTH,
    ),
    "a basis": ("for _ in range(40): blocks.append(alloc(MIB)); [launch(block) for block in blocks]", USED),
    "a tape": (f"{PILE}\nwhile blocks: launch(blocks[-1]); free(blocks.pop())", USED),
    "results that are copied back": (f"{PILE}\n[cuda.cuMemcpyDtoH_v2(None, b, c_size_t(0)) for b in blocks]", USED),
    "one block that is replaced by a longer one": (
        """
        for size in range(1, 21):
            longer = alloc(size * MIB); launch(longer, *blocks); tidy(); blocks.append(longer)
        """,
        [("accumulation", "used", 39)],
    ),
    "a ring": (
        "for _ in range(200): len(blocks) < 40 or free(blocks.pop(0)); blocks.append(alloc(MIB)); work()",
        BOUNDED,
    ),
    "a sawtooth": (f"for _ in range(3):\n    tidy()\n    {PILE}", BOUNDED),
    "a cache of ever larger blocks": (
        "for size in (1, 2, 4, 8, 16): blocks.append(alloc(size * MIB)); launch(blocks[-1])",
        [("accumulation", "bounded", 31)],
    ),
    "a working set": ("blocks += [alloc(MIB) for _ in range(40)]; work(100)", []),
    "data that is loaded and never used": (
        "for _ in range(40): blocks.append(alloc(MIB)); copy(blocks[-1])\nwork()",
        [],
    ),
    "temporaries": ("for _ in range(40): blocks.append(alloc(8 * MIB)); launch(blocks[-1]); tidy()", []),
    "two generations": ("for _ in range(2): blocks += [alloc(MIB) for _ in range(20)]; work()", []),
    "lines that each allocate once": ("blocks.append(alloc(8 * MIB)); work()\n" * 10, []),
    "a few KiB": ("for _ in range(300): blocks.append(alloc(512)); work()", []),
    "a few MiB in use": ("for _ in range(6): blocks.append(alloc(MIB)); launch(*blocks)", []),
}


@pytest.mark.parametrize(("body", "answer"), PROGRAMS.values(), ids=PROGRAMS)
def test_each_program_gets_its_answer(judged, body, answer):
    ran = judged(f"{dedent(body)}\ntidy()")
    assert (ran.answer, ran.fails) == (answer, answer == GROWTH)


def test_a_pile_has_its_count_its_generations_and_its_rate(judged):
    (item,) = judged("for _ in range(5): work(9); blocks += [alloc(2 * MIB) for _ in range(3)]\ntidy()").piles
    assert (item.count, item.generations, item.rate, item.released) == (15, 5, Rate(30 * MIB, 5, "step"), True)


def test_small_sites_are_growth_if_together_they_hold_a_mib(judged):
    step = "    blocks.append(alloc(16 << 10)); work()\n"
    assert judged(f"for _ in range(40):\n{step}tidy()").piles == []
    assert [item.count for item in judged(f"for _ in range(40):\n{step}{step}tidy()").piles] == [40, 40]


def test_temporaries_from_the_piles_own_item_are_no_part_of_it(judged):
    ran = judged("""
        for _ in range(40):
            kept, temporary = [alloc(size * MIB) for size in (1, 60)]
            blocks.append(kept); launch(kept, temporary); free(temporary)
        tidy()
    """)
    assert ran.answer == [("growth", "abandoned", pytest.approx(40, abs=1))]


def test_a_queue_that_loses_some_entries_has_shown_no_bound_for_those(judged):
    ran = judged("""
        queue = []
        for step in range(400):
            queue.append(alloc(MIB)); work()
            if len(queue) > 8: (blocks.append if step % 10 == 0 else free)(queue.pop(0))
        blocks += queue; tidy()
    """)
    assert ran.answer == [("growth", "abandoned", pytest.approx(40, abs=1))]


def test_a_ring_is_one_site_though_python_specialises_its_calls_as_it_warms_up(judged):
    ran = judged("""
        class Source:
            def __getitem__(self, size): return alloc(size)
        def fill(source):
            for _ in range(400): len(blocks) < 40 or free(blocks.pop(0)); blocks.append(source[MIB]); work()
        fill(Source()); tidy()
    """)
    assert ran.answer == BOUNDED
    assert [site.allocated for site in ran.capture.sites if site.kind == "device"] == [1, 400]


@pytest.mark.parametrize(
    ("make", "use", "item_class"),
    [
        ("alloc(8)", "launch(thing)", "leak"),
        ("made('cuStreamCreate', 0)", "launch(stream=thing)", "handle"),
        ("made('cuEventCreate', 0)", "cuda.cuEventRecord(thing, None), work()", "handle"),
    ],
)
def test_what_is_never_freed_is_lost_at_every_step_however_small(judged, make, use, item_class):
    lost = judged(f"for _ in range(4): thing = {make}; {use}")
    assert ([(item.item_class, item.count, item.generations) for item in lost.piles], lost.fails) == (
        [(item_class, 4, 4)],
        True,
    )
    reused = judged(f"for _ in range(3): blocks.append(thing := {make}); {use}\nfor thing in blocks: {use}")
    assert reused.piles == []


RISING = "for size in range(1, 41): longer = alloc(size * MIB); launch(longer, *blocks); tidy(); blocks.append(longer)"


@pytest.mark.parametrize(
    ("afterwards", "stopped", "fails"),
    [
        ("", False, False),
        ("", True, True),
        ("work(400)", True, False),
        ("alloc(1 << 40)", False, True),
        ("alloc(1 << 40); work(400)", False, False),
    ],
)
def test_accumulation_fails_only_if_it_still_rose_when_the_run_was_cut_short(judged, afterwards, stopped, fails):
    ran = judged(f"{RISING}\n{afterwards}\ntidy()", stopped=stopped)
    assert [(item.item_class, item.still_rising) for item in ran.piles] == [("accumulation", fails)]
    assert ran.fails == fails


def test_a_pile_survives_a_kill(judged):
    ran = judged(f"{PILE}\ntidy(); os._exit(0)")
    assert ran.answer == GROWTH


def test_the_record_does_not_grow_with_the_length_of_the_run(judged):
    body = "for size in range({}): longer = alloc(size + 1); launch(longer); tidy(); blocks.append(longer)"
    short, long = (judged(body.format(steps)).capture for steps in (2000, 20_000))
    assert long.scratch_bytes < 1.1 * short.scratch_bytes
    assert max(len(site.highs) + len(site.cohorts) for site in long.sites) <= 40
