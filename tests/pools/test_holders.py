"""Who holds a pile. The tensors are hand-made, except where a test asks for PyTorch's CPU build."""

import textwrap

import pytest

SHAPES = {
    "an attribute": (
        "class Log: pass\nlog = Log(); log.parts = {'loss': []}",
        "log.parts['loss'].append(Tensor())",
        "log.parts['loss'] in app.py (list, 40 tensors)",
    ),
    "a slot": (
        "class Log: __slots__ = ('parts',)\nlog = Log(); log.parts = {}",
        "log.parts[step] = (step, Tensor())",
        "log.parts in app.py (dict, 40 tensors)",
    ),
    "a class": (
        "class Cache: entries = []",
        "Cache.entries.append(Tensor())",
        "Cache.entries in app.py (list, 40 tensors)",
    ),
    "a closure": (
        "def make():\n    seen = []\n    return lambda tensor: seen.append(tensor)\nhook = make()",
        "hook(Tensor())",
        "hook.seen in app.py, through a closure (list, 40 tensors)",
    ),
    "a default argument": (
        "def note(tensor, seen=[]): seen.append(tensor)",
        "note(Tensor())",
        "note.__defaults__[0] in app.py (list, 40 tensors)",
    ),
    "a cache": (
        "import functools\n@functools.cache\ndef mask(length): return Tensor()",
        "mask(step)",
        "mask in app.py, through its cache (_lru_cache_wrapper, 40 tensors)",
    ),
    "a stored exception": (
        "errors = []\ndef attempt():\n    batch = Tensor()\n    raise ValueError",
        "try: attempt()\nexcept ValueError as error: errors.append(error)",
        "errors in app.py, through a stored exception (list, 40 tensors)",
    ),
    "a cycle": (
        "import gc; gc.disable()\nclass Node: pass",
        "node = Node(); node.me, node.data = node, Tensor(); del node",
        "cycles of references that only the collector frees (Node, 40 tensors)",
    ),
    "a linked list": (
        "class Node: pass\nlast = None",
        "node = Node(); node.before, node.data = last, Tensor(); last = node; del node",
        "last in app.py (Node, 40 tensors)",
    ),
    "a library's table": (
        "import json",
        "json.__dict__.setdefault('table', []).append(Tensor())",
        "table in json/__init__.py (list, 40 tensors)",
    ),
}


def loop(set_up, step):
    return f"{set_up}\nfor step in range(40):\n{textwrap.indent(step, '    ')}\n    launch(); cuda.cuCtxSynchronize()\n"


def holder(ran):
    (pile,) = ran.items("growth")
    return pile["held_by"]


@pytest.mark.parametrize(("set_up", "step", "named"), SHAPES.values(), ids=SHAPES)
def test_the_holder_is_named_as_the_program_spells_it(pooled, set_up, step, named):
    assert holder(pooled(loop(set_up, step))) == named


def test_a_local_variable_of_a_program_that_died_is_found(pooled):
    body = loop("outputs = []", "outputs.append(Tensor())") + "raise MemoryError"
    assert holder(pooled(f"def main():\n{textwrap.indent(body, '    ')}\nmain()")).startswith(
        "outputs in main() in app.py"
    )


def test_an_object_that_outlives_its_function_in_a_cycle_is_named_by_its_class(pooled):
    body = loop("model = Model(); model.me, model.outputs = model, []", "model.outputs.append(Tensor())")
    ran = pooled(f"import gc; gc.disable()\nclass Model: pass\ndef main():\n{textwrap.indent(body, '    ')}\nmain()")
    assert holder(ran) == "Model.outputs (list, 40 tensors)"


def test_a_search_that_finds_no_name_does_not_undo_an_earlier_one(pooled):
    """The loop is slow enough to be looked at. By the end, its list is garbage that no variable leads to."""
    body = loop("import gc, time; gc.disable(); kept = []", "kept.append(Tensor()); time.sleep(0.05)")
    assert holder(pooled(body + "kept.append(kept); del kept")).startswith("kept in app.py (list")


def test_the_search_runs_none_of_the_programs_code(pooled):
    set_up = """
class Noisy:
    def __getattribute__(self, name): print('touched'); return object.__getattribute__(self, name)
noisy, kept = Noisy(), []
noisy.kept, keep = kept, kept.append
del kept
"""
    ran = pooled(loop(set_up, "keep(Tensor())"))
    assert "touched" not in ran.said
    assert "(list, 40 tensors)" in holder(ran)


def test_a_real_autograd_graph_is_followed(pooled):
    set_up = "weight, total = torch.ones(1 << 18, requires_grad=True), 0"
    ran = pooled(loop(set_up, "total = total + (on_gpu(torch.ones(1 << 18)) * weight).sum()"), real=["torch"])
    assert holder(ran) == "total in app.py, through an autograd graph (Tensor, 40 tensors)"
    assert "`total += loss` keeps every step's autograd graph" in ran.said


def test_a_real_forward_hook_and_real_backward_work_under_the_hooks(pooled):
    set_up = """
model, ACTIVATIONS = torch.nn.Linear(256, 256), []
model.register_forward_hook(lambda module, inputs, output: ACTIVATIONS.append(on_gpu(output).detach()))
try: torch.ones(1).backward()
except RuntimeError: print("an error still passes through")
"""
    ran = pooled(loop(set_up, "model(torch.ones(256, 256)).sum().backward()"), real=["torch"])
    assert holder(ran) == "ACTIVATIONS in app.py (list, 40 tensors)"
    assert "an error still passes through" in ran.said
