"""What an audit tells a person: the peak by role, rates, a few lines for a clean run, and a running job."""

import json
import os
import re
import signal
import tomllib

import pytest

from tests.support import MIB, wait_for

TRAINING = """
    def in_torch(file, name, size):
        space = dict(globals()); source = f"def {name}(): return Tensor({size} * MIB)"
        exec(compile(source, "/site-packages/torch/" + file, "exec"), space); return space[name]
    weights = in_torch("nn/modules/module.py", "_apply", 10)()
    state = in_torch("optim/adam.py", "_init_group", 20)()
    forgotten = Tensor(16 * MIB); launch(forgotten)
    activations = in_torch("nn/modules/module.py", "_call_impl", 40)()
    gradients = in_torch("autograd/__init__.py", "backward", 10)()
    launch(weights, state, activations, gradients)
"""


def test_the_peak_is_split_by_role_and_says_what_was_never_used_again(pooled):
    ran = pooled(TRAINING)
    roles = {role: size / MIB for role, size in ran.result["peak_roles"].items() if role != "free in the pool"}
    assert roles == {"activations": 40, "optimiser state": 20, "other tensors": 16, "weights": 10, "gradients": 10}
    assert "16 MiB of it was never used again, most from app.py:8" in ran.stderr


def test_a_block_that_was_freed_after_the_peak_without_another_use_was_avoidable(leakcov):
    ran = leakcov.audit("""
        start(); staging = alloc(64 * MIB); launch(staging)
        field = alloc(32 * MIB); launch(field)
        free(staging); free(field)
    """)
    assert [share.get("unused_bytes") for share in ran.result["peak_paths"]] == [64 * MIB, None]


def test_a_clean_run_takes_six_lines_at_most_and_is_named_after_its_script(pooled):
    lines = pooled(TRAINING, "--max-peak", "1GiB").stderr.splitlines()
    assert len(lines) <= 6
    assert lines[0].startswith("app.py: ")
    assert "PYTORCH_NO_CUDA_MEMORY_CACHING" not in "".join(lines)
    assert "PYTORCH_NO_CUDA_MEMORY_CACHING" in pooled(TRAINING, "--verbose").stderr


def test_a_pile_has_its_pace_and_the_time_until_the_gpu_is_full(leakcov):
    ran = leakcov.audit("start()\nfor _ in range(30): launch(alloc(4 * MIB)); time.sleep(0.02)")
    (leak,) = ran.items("leak")
    assert leak["rate"] == "4 MiB per step"
    assert leak["seconds_until_full"] * leak["bytes_per_hour"] / 3600 == pytest.approx(79.4 * 1024 * MIB, rel=0.01)
    assert "which would fill the GPU in" in ran.stderr


def test_running_out_names_the_limit_that_was_hit(pooled):
    ran = pooled("held = Tensor(900 * MIB); launch(); allocator.refuse(64 * MIB); raise MemoryError")
    assert "OUT OF MEMORY: PyTorch's pool is capped at about 920 MiB, by torch.cuda.set_per" in ran.stderr
    assert "<h1>The program ran out of memory" in (ran.out / "report.html").read_text()


def test_gpu_and_host_bytes_are_never_one_figure(leakcov):
    ran = leakcov.audit("start(); alloc(8 * MIB); made('cuMemHostAlloc', c_size_t(4 * MIB), 0)")
    assert ran.result["reason"].startswith("8 MiB leaked, 4 MiB leaked on the host")
    assert "12 MiB" not in ran.stderr + (ran.out / "summary.md").read_text()


def test_a_source_line_is_shown_up_to_its_first_string_or_comment(leakcov):
    ran = leakcov.audit("start()\nblock = alloc(MIB); key = 'swordfish'\nalloc(2 * MIB)  # hunter22")
    assert [leak["source"] for leak in ran.items("leak")] == ["alloc(2 * MIB)", "block = alloc(MIB); key = ..."]
    stored = "".join(path.read_text() for path in ran.out.rglob("*") if path.is_file())
    assert not re.search("swordfish|hunter22", stored)


def test_drafted_rules_survive_an_edit(pooled):
    body = "def step(): return Tensor()\nKEPT = [(step(), launch())[0] for _ in range({})]\nalloc(MIB)\nalloc(MIB)"
    pooled(body.format(20), "--write-suppressions", "rules.toml")
    rules = tomllib.loads((pooled.leakcov.folder / "rules.toml").read_text())["rule"]
    assert [(rule["path"], rule.get("held_by"), rule["max_bytes"]) for rule in rules] == [
        (["step"], "KEPT", "32MiB"),
        (["<module> (app.py:*)"], None, "4MiB"),
    ]
    assert pooled("pass\n" + body.format(22), "--suppressions", "rules.toml").status == 0
    assert pooled(body.format(20).replace("KEPT", "OTHER"), "--suppressions", "rules.toml").status == 1


SERVER = """
    model, LOG = Tensor(64 * MIB), []
    while True:
        LOG.append(Tensor()) if {leaks} else Tensor()
        launch(model); time.sleep(0.01)
"""


def test_a_stopped_server_counts_its_model_as_live(pooled):
    ran = pooled(SERVER.format(leaks=False), "--duration", "2s")
    assert re.match(r"nothing leaked; 6[45] MiB was live", ran.result["reason"])


def test_a_running_job_can_be_watched_and_has_its_holder_when_it_is_killed(pooled, leakcov):
    leakcov.environment["COLUMNS"] = "200"
    job = leakcov.start("audit", "--out", leakcov.out, "--", *leakcov.script(pooled.script(SERVER.format(leaks=True))))
    try:
        wait_for(lambda: "held by LOG in app.py" in leakcov("watch", leakcov.out, "--count", "1").stdout)
        watched = leakcov("watch", leakcov.out, "--count", "2", "--interval", "0.5", "--sort", "rate", "--top", "1")
    finally:
        os.killpg(job.pid, signal.SIGTERM)
        job.wait()
    assert re.search(r"\+[\d.]+ MiB +\+[\d.]+ GiB +[\d,]+ x tensor at app.py:5 +growth", watched.stdout)
    (result,) = json.loads((leakcov.out / "report.json").read_text())["results"]
    assert result["items"][0]["held_by"].startswith("LOG in app.py (list, ")
    ended = leakcov("watch", leakcov.out)
    assert (ended.status, "no audit is running" in ended.stderr) == (2, True)


NOTEBOOK = """
    from IPython.core.compilerop import CachingCompiler
    Out = _oh = {}
    for number in range(8):
        cell = "Tensor(), 'swordfish'"
        _ = Out[number] = globals()[f"_{number}"] = eval(compile(cell, CachingCompiler().cache(cell), "eval"))[0]
        launch()
"""


def test_a_notebook_has_its_cells_text_and_out_as_the_holder(pooled):
    package = pooled.leakcov.folder / "site-packages/IPython/core"
    package.mkdir(parents=True)
    (package / "compilerop.py").write_text("class CachingCompiler:\n  def cache(self, text): return '/k/265639.py'")
    (pile,) = pooled(NOTEBOOK).items("growth")
    assert (pile["site"], pile["held_by"]) == ("cell `Tensor(), ...`", "Out in the notebook (dict, 8 tensors)")


def test_a_view_that_keeps_its_base_alive_is_named_with_its_shape(pooled):
    body = "rows = [(on_gpu(torch.ones(64, 4096))[:, 0], launch())[0] for _ in range(8)]"
    (pile,) = pooled(body, real=["torch"]).items("growth")
    assert (pile["shape"], ".clone()" in pile["remedy"]) == ("64 float32", True)
    assert "each is a view of 256 B that keeps 1 MiB alive" in pile["cause"]


def test_a_running_total_of_losses_is_named(pooled):
    body = """
        weight, total, host = torch.ones(1, requires_grad=True), 0, []
        for _ in range(600):
            total += weight.sum(); host.append(b"x" * len(range(65536))); launch(); time.sleep(0.001)
    """
    ran = pooled(body, real=["torch"])
    assert "held by total in app.py, whose += keeps every step's autograd graph" in ran.result["reason"]


def test_diff_names_the_caller_of_a_new_leak_beside_one_that_has_no_caller(leakcov):
    body = "def wrapper(): alloc(8 * MIB)\nstart(); alloc(2 * MIB)\n{}"
    for out, last in (("before", "pass"), ("after", "wrapper()")):
        leakcov("audit", "--out", out, "--", *leakcov.script(body.format(last)))
    assert "leak from cuMemAlloc at wrapper (app.py:2) < <module> (app.py:4)" in leakcov("diff", "before", "after").said
