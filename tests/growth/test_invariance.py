"""What no verdict may depend on. Each program is seeded and random, and runs on the real probe."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

few = settings(max_examples=25)
phases = st.tuples(
    st.integers(1, 30),
    st.sampled_from([4096, 1 << 20, 4 << 20]),
    st.sampled_from(["work()", "launch(mine[-1])", "launch(*mine[-2:])", "[*map(launch, mine)]", "copy(mine[-1])"]),
    st.sampled_from([1, 4, 12, None]),
    st.sampled_from(["blocks += mine", "[*map(launch, mine)]; blocks += mine", "[*map(free, mine)]", "pass"]),
)
scripts = st.lists(phases, min_size=1, max_size=3)


def program(script, warm_up=1, tail=0, last_kernels=0, between="pass", times=1):
    """Each phase is a loop, with a site of its own. It keeps so many of its blocks, or all."""
    items = [f"work({warm_up})"]
    for steps, size, use, keeps, ending in script:
        drop = f"len(mine) > {keeps} and free(mine.pop(0))" if keeps else "pass"
        items += ["mine = []", f"for _ in range({steps * times}): mine.append(alloc({size})); {use}; {drop}; {between}"]
        items += [ending]
    return "\n".join([*items, f"work({tail})", "tidy()", f"work({last_kernels})"])


@few
@given(scripts, st.integers(1, 2000), st.integers(0, 2000), st.integers(0, 1))
def test_a_longer_warm_up_or_tail_or_a_last_kernel_changes_nothing(judged, script, warm_up, tail, last_kernels):
    assert judged(program(script, warm_up, tail, last_kernels)).answer == judged(program(script)).answer


@settings(max_examples=6)
@given(scripts)
def test_nor_does_the_time_between_calls(judged, script):
    assert judged(program(script, between="time.sleep(0.01)")).answer == judged(program(script)).answer


@few
@given(scripts, st.integers(2, 5))
def test_a_longer_run_never_turns_growth_into_a_pass(judged, script, times):
    """A queue that had not filled is left out: only the longer run can show its bound."""
    filled = [(max(steps, 2 * (keeps or 0)), size, use, keeps, ending) for steps, size, use, keeps, ending in script]
    short, long = judged(program(filled)), judged(program(filled, times=times))
    assert sum(item.grows for item in long.piles) >= sum(item.grows for item in short.piles)


CACHE = (
    "work({}); [(blocks.append(alloc(32 * MIB)), launch(blocks[-1])) for _ in range(40)]; work({}); tidy(); work({})"
)
WEIGHTS = """
    for _ in range(50): blocks.append(alloc(MIB)); launch(blocks[-1])
    for step in range({}): launch(blocks[step % 50])
    tidy()
"""
KEYS = """
    chance, cache = random.Random({}), {{}}
    for _ in range(500):
        key = chance.randrange(40)
        cache[key] = cache.get(key) or alloc(2 * MIB); launch(cache[key])
    [*map(free, cache.values())]
"""
STAGES = """
    for _ in range(8): blocks += [(time.sleep({}), alloc(MIB))[1] for _ in range(2)]
    for block in blocks: launch(block)
    tidy()
"""
ALIKE = {
    "a last kernel": ([CACHE.format(0, 0, last) for last in (0, 1)], True),
    "an evaluation": ([CACHE.format(0, launches, 0) for launches in (283, 284)], True),
    "a warm-up": ([CACHE.format(launches, 0, 0) for launches in (360, 361)], True),
    "weights that kernels fill": ([WEIGHTS.format(steps) for steps in (141, 142)], False),
    "a cache of 40 keys": ([KEYS.format(seed) for seed in range(20)], False),
    "pauses": ([STAGES.format(seconds) for seconds in (0.03, 0.07)], False),
}


@pytest.mark.parametrize(("bodies", "fails"), ALIKE.values(), ids=ALIKE)
def test_programs_that_are_alike_get_one_verdict(judged, bodies, fails):
    assert [judged(body).fails for body in bodies] == [fails] * len(bodies)


@few
@given(st.lists(st.integers(1, 200), max_size=400), st.sets(st.integers(1, 200)))
def test_each_address_finds_its_own_block_whatever_came_and_went(judged, toggles, named):
    """Registered memory lies where the program says, so it can be packed as closely as a pool. Slot n has n bytes."""
    ran = judged(f"""
        live = set()
        for slot in [*{toggles}, 201]:
            address = c_uint64((1 << 30) + 256 * slot)
            cuda.cuMemHostUnregister(address) if slot in live else cuda.cuMemHostRegister_v2(address, c_size_t(slot), 0)
            live ^= {{slot}}
        for slot in range(1, 201): launch((1 << 30) + 256 * slot + slot - (slot in {sorted(named)}))
    """)
    (site,) = (each for each in ran.capture.sites if each.kind == "registered")
    live = {slot for slot in toggles if toggles.count(slot) % 2}
    assert sum(cohort.bytes for cohort in site.cohorts if cohort.use == "idle") == sum(live - named)
