"""The pools that are hooked from inside Python, and what those hooks must leave alone."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.model.reasons import Why
from tests.support import MACHINES, MIB, require_file, says

JAX = """
import jax, jax.numpy as jnp
hooks = sys.modules["_leakcov.jax_pool"]
hooks.PLATFORM = "cpu"
def statistic(client, name):  # the CPU backend keeps none
    return {arrays} if name == "bytes_in_use" else 1 << 30
hooks._statistic = statistic
def main():
    global kept
    step, state, kept = jax.jit(lambda state: (state + 1, state * 2), {options}), jnp.ones(1 << 18), []
    for _ in range(100):
        before, (state, output) = state, step(state)
        jax.block_until_ready(state); launch()
        {keep}
main()
{end}
"""
HONEST = "sum({a.unsafe_buffer_pointer(): a.nbytes for a in client.live_arrays()}.values())"


def jax_loop(pooled, keep, arrays=HONEST, options="", end=""):
    return pooled(JAX.format(keep=keep, arrays=arrays, options=options, end=end))


def test_real_jax_arrays_are_known_by_the_line_that_made_them(pooled):
    (pile,) = jax_loop(pooled, "kept.append(output)").items("growth")
    assert (pile["site"], pile["allocator"]) == ("app.py:13", "JAX")
    assert pile["bytes"] == pytest.approx(100 * MIB, abs=MIB)
    assert pile["held_by"].startswith("kept in app.py (list, ")


def test_jax_arrays_that_are_gone_before_the_end_still_have_their_sizes(pooled):
    (pile,) = jax_loop(pooled, "kept.append(output)", end="del kept").items("growth")
    assert pile["bytes"] == pytest.approx(100 * MIB, rel=0.02)


@pytest.mark.parametrize(
    ("keep", "options"),
    [
        ("kept.append(float(output[0]))", ""),
        ("kept.append(before)", "donate_argnums=0"),
        ("kept.append(output); output.delete()", ""),
        ("kept.append(jax.device_put(kept[0], jax.devices()[0]) if kept else output)", ""),
    ],
    ids=["dropped", "donated", "deleted", "aliases"],
)
def test_jax_arrays_with_no_memory_of_their_own_are_no_pile(pooled, keep, options):
    ran = jax_loop(pooled, keep, options=options)
    assert (ran.items("growth"), ran.result["pools"][0]["used_bytes"] <= 2 * MIB) == ([], True)


def test_a_small_jax_pile_beside_many_outputs_is_measured_before_it_goes(pooled):
    body = JAX.format(keep="kept.append(output)", arrays=HONEST, options="", end="del kept")
    many = "lambda state: ([part + 1 for part in state], jnp.zeros(1 << 18) + state[0])"
    body = body.replace("lambda state: (state + 1, state * 2)", many).replace(
        "jnp.ones(1 << 18)", "[jnp.ones(1)] * 300"
    )
    (pile,) = pooled(body).items("growth")
    assert pile["bytes"] == pytest.approx(100 * MIB, rel=0.08)


def test_jax_is_opaque_when_it_holds_much_that_no_array_explains(pooled):
    ran = jax_loop(pooled, "pass", arrays="100 * MIB")
    assert "JAX's pool" in ran.result["reason"]
    assert "its own counter disagrees" in ran.result["reason"]


def test_a_free_threaded_python_runs_jax_unharmed_and_its_pool_is_said_to_be_unseen(pooled):
    python = MACHINES / "free-threaded/bin/python"
    require_file(python)
    body = pooled.script(JAX.format(keep="pass", arrays=HONEST, options="", end="print(sys._is_gil_enabled())"))
    _, script = pooled.leakcov.script(body)
    ran = pooled.leakcov("audit", "--out", "out", "--", python, script)
    assert (ran.stdout, ran.status, "JAX's pool" in ran.result["reason"]) == ("False\n", 0, True)


def test_a_leak_under_a_free_threaded_python_is_found(leakcov):
    python = MACHINES / "free-threaded/bin/python"
    require_file(python)
    _, script = leakcov.script("start()\nalloc(8 * MIB)")
    ran = leakcov("audit", "--out", "out", "--", python, script)
    assert (ran.result["leaked_bytes"], says(ran.result["notes"][0], Why.PYTHON_UNREAD)) == (8 * MIB, True)


CUPY = """
    import threading
    go, kept = threading.Event(), []
    def work():
        go.wait(); start()
        for step in range(40):
            array = cupy.empty(MIB)
            launch()
            {}
    early = threading.Thread(target=work); early.start()
    import cupy
    go.set()
"""


@pytest.mark.parametrize(("keep", "grown"), [("kept.append(array)", [40 * MIB]), ("pass", [])])
def test_cupy_is_hooked_even_on_a_thread_that_is_older_than_its_import(pooled, keep, grown):
    ran = pooled(CUPY.format(keep))
    assert [(item["site"], item["bytes"]) for item in ran.items("growth")] == [("app.py:8", size) for size in grown]
    assert ran.result["pools"][0]["counter_bytes"] == sum(grown)


def test_cupy_memory_that_is_freed_by_hand_is_not_held_by_its_object(pooled):
    ran = pooled(CUPY.format("kept.append(array); array.mem.free()"))
    assert (ran.items("growth"), "CuPy's pool" in ran.result["reason"]) == ([], False)


def test_cupy_is_opaque_when_its_counter_disagrees(pooled):
    ran = pooled(CUPY.format("kept.append(array); cupy.pool.used += 1"))
    assert (ran.items("growth"), "CuPy's pool" in ran.result["reason"]) == ([], True)


NUMBA = """
    from numba.cuda.cudadrv import driver
    manager, kept = driver.NumbaCUDAMemoryManager(), []
    for step in range(40):
        array = manager.memalloc(4 * MIB)
        copy()
        {}
"""


def test_numbas_queued_frees_are_no_leak(pooled):
    ran = pooled(NUMBA.format("pass"))
    assert (ran.status, ran.result["reason"]) == (0, "nothing leaked")
    assert ran.result["leaked_bytes"] > 0


def test_numbas_arrays_can_pile_up(pooled):
    (pile,) = pooled(NUMBA.format("kept.append(array)")).items("growth")
    assert (pile["site"], pile["bytes"], pile["held_by"]) == ("app.py:6", 160 * MIB, "kept in app.py (list, 40 arrays)")


def test_a_framework_that_is_not_as_expected_is_opaque_and_still_runs(pooled):
    ran = pooled(NUMBA.format("driver.OwnedPointer.__init__ = lambda self, memory: None"))
    assert ran.status == 3
    assert "numba's pool holds" in ran.result["reason"]
    assert "not as the hook expects" in ran.result["reason"]


@pytest.mark.parametrize(("keep", "grown"), [("pass", [40 * MIB]), ("rmm.drop(c_void_p(buffer))", [])])
def test_an_rmm_arena_is_seen_into(pooled, keep, grown):
    ran = pooled(f"""
        rmm = ctypes.CDLL("librmm.so"); rmm.buffer.restype = c_void_p; free(alloc(MIB))
        for step in range(40):
            buffer = rmm.buffer(MIB)
            launch()
            {keep}
    """)
    assert [item["bytes"] for item in ran.items("growth")] == grown
    assert [(pool["allocator"], pool["reserved_bytes"], pool["used_bytes"]) for pool in ran.result["pools"]] == [
        ("RMM", 256 * MIB, sum(grown))
    ]


PYTHONS = [sys.executable, *sorted(map(str, Path.home().glob(".pyenv/versions/*/bin/python")))]
SHOW = """
import sys
print((sys.path, sys.builtin_module_names, getattr(sys, "marker", None), sys.modules.get("sitecustomize")))
print(("ctypes" in sys.modules, "torch" in sys.modules))
"""


def pythons(least_minor):
    too_old = f"import sys; sys.exit(sys.version_info < (3, {least_minor}))"
    return [python for python in PYTHONS if not subprocess.run([python, "-c", too_old], check=False).returncode]


def audit_with(pooled, body, *python):
    leakcov = pooled.leakcov
    _, script = leakcov.script(pooled.script(body))
    return leakcov("audit", "--no-tool", "--out", leakcov.out, "--", *python, script)


def version_of(python):
    return Path(python).parents[1].name


@pytest.mark.parametrize("python", PYTHONS, ids=version_of)
@pytest.mark.parametrize("has_own", [True, False])
def test_any_python_starts_as_it_would_have(leakcov, python, has_own):
    if has_own:
        (leakcov.folder / "sitecustomize.py").write_text("import sys\nsys.marker = 'theirs'\n")
    command = "env", f"PYTHONPATH={leakcov.folder}", "sh", "-c", '"$0" -B -W error -c "$1" 2>&1', python, SHOW
    alone = leakcov.other(*command).stdout
    assert leakcov("audit", "--out", "out", "--", *command).stdout == alone
    assert ("theirs" in alone) == has_own


@pytest.mark.parametrize("python", pythons(9), ids=version_of)
def test_the_programs_python_need_not_be_ours(pooled, python):
    body = CUPY.format("log.kept.append(array)").replace(
        "go.set()", "log = type('Log', (), {})(); log.kept = []; go.set()"
    )
    (pile,) = audit_with(pooled, body, python).items("growth")
    assert (pile["site"], pile["held_by"]) == ("app.py:8", "log.kept in app.py (list, 40 arrays)")


@pytest.mark.parametrize("python", pythons(9), ids=version_of)
def test_scripts_that_are_run_one_after_another_are_each_blamed_for_their_own(pooled, leakcov, python):
    for number in range(6):
        (leakcov.folder / f"job{number}.py").write_text("alloc(1 << 20)\n")
    body = """
        import runpy
        for number in range(6):
            runpy.run_path(f"job{number}.py", dict(alloc=alloc))
    """
    leaks = audit_with(pooled, body, python).items("leak")
    assert sorted(item["site"] for item in leaks) == [f"job{number}.py:1" for number in range(6)]


@pytest.mark.parametrize("python", pythons(9), ids=version_of)
def test_a_files_name_is_hashed_once_and_by_none_of_the_programs_code(pooled, python):
    body = """
        class Name(str):
            def __hash__(self):
                print("the program's code ran")
                return 0
        code = compile("alloc(1 << 20)", "plugin.py", "exec")
        plain, odd = (code.replace(co_filename=kind("".join(["plugin", ".py"]))) for kind in (str, Name))
        exec(plain); exec(odd)
        stored = ctypes.c_ssize_t.from_address(id(plain.co_filename) + 24).value
        print("kept", stored == hash(b"plugin.py"))
    """
    assert audit_with(pooled, body, python).stdout == "kept True\n"


@pytest.mark.parametrize("python", pythons(12), ids=version_of)
def test_a_variable_of_main_is_found_before_it_goes(pooled, python):
    body = """
        def step():
            launch()
            return Tensor()
        def main():
            outputs = []
            for _ in range(40):
                outputs.append(step())
        import gc; gc.disable()
        main()
        print("left", sum(type(each) is Tensor for each in gc.get_objects()))
    """
    ran = audit_with(pooled, body, python)
    (pile,) = ran.items("growth")
    assert (pile["held_by"], pile["released"]) == ("outputs in main() in app.py (list, 40 tensors)", True)
    assert "left 0" in ran.stdout


@pytest.mark.parametrize("python", pythons(12), ids=version_of)
@pytest.mark.parametrize(("length", "searches"), [(4, False), (None, True)], ids=["a working set", "a pile"])
def test_a_return_stops_the_program_for_a_search_only_if_there_may_be_a_pile(pooled, python, length, searches):
    body = f"""
        def hook(): pass
        cache = __import__("collections").deque(maxlen={length})
        for _ in range(40): cache.append(Tensor()), launch()
        hook()
        (ending,) = (module for name, module in sys.modules.items() if name.endswith(".ending"))
        print("searched", bool(ending._searches._searched))
    """
    ran = audit_with(pooled, body, python)
    assert f"searched {searches}" in ran.stdout


@pytest.mark.parametrize("python", pythons(9), ids=version_of)
def test_a_search_in_the_middle_of_the_work_does_not_deadlock_the_collector(pooled, python):
    """Dropping a `threading.local` takes the interpreter's lock on its list of threads."""
    body = """
        import faulthandler, gc, threading
        faulthandler.dump_traceback_later(60, exit=True)
        for _ in range(8):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        gc.callbacks.append(lambda *_: threading.local()); gc.set_threshold(1)
        kept = []
        while "_leakcov.holders" not in sys.modules:
            launch(); kept.append(Tensor(1024)); time.sleep(0.01)
        time.sleep(0.5)
        print("finished")
    """
    assert audit_with(pooled, body, python).stdout == "finished\n"


BUILDS_TUPLES = """
        import atexit, threading, cupy
        errors = []
        threading.excepthook = lambda fault: errors.append(fault.exc_value)
        def load():
            while True:
                tuple(time.sleep(0) for _ in range(3))
        for _ in range(4):
            threading.Thread(target=load, daemon=True).start()
        atexit.register(lambda: (time.sleep(0.2), print("errors", errors)))
        ballast = [[] for _ in range(300_000)]
"""


@pytest.mark.parametrize("python", pythons(9), ids=version_of)
@pytest.mark.parametrize(
    ("work", "piles"),
    [("kept = [(Tensor(), launch()) for step in range(40)]", 1), ("cupy.empty(MIB); launch()", 0)],
    ids=["the search for holders", "the check of CuPy's counter"],
)
def test_a_look_at_every_object_breaks_no_tuple_that_a_thread_is_building(pooled, python, work, piles):
    ran = audit_with(pooled, f"{BUILDS_TUPLES}        {work}", python)
    assert (ran.stdout, ran.status, len(ran.items("growth"))) == ("errors []\n", piles, piles)


@pytest.mark.parametrize("flags", ["-I", "-E", "-sP", "-Xdev"])
def test_python_is_hooked_whatever_its_flags_and_path(pooled, flags):
    body = "kept = [(Tensor(), launch()) for step in range(40)]"
    (pile,) = audit_with(pooled, body, "env", "PYTHONPATH=.", sys.executable, flags).items("growth")
    assert (pile["bytes"], pile["held_by"]) == (40 * MIB, "kept in app.py (list, 40 tensors)")


def test_a_python_that_cannot_be_hooked_gives_no_pass_and_says_why(pooled):
    ran = audit_with(pooled, NUMBA.format("pass").replace("4 * MIB", "32 * MIB"), sys.executable, "-S")
    assert (ran.status, "start Python without -S" in ran.result["reason"]) == (3, True)
