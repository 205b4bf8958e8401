"""Each way in which a block can be used. In every test, 20 blocks are made, and then all are used in that way."""

import re
import subprocess
from textwrap import dedent

import pytest

from harness.build.probe import SOURCES
from harness.build.toolkit import find_toolkit

HELPERS = """
for _ in range(20): blocks.append(alloc(MIB)); work()
table, null = alloc(MIB), c_void_p()
def fields(*values): return words(*values, count=32)
def at(thing): return ctypes.addressof(thing)
def kernel_node(*things): return fields(16, 0, 0, 0, 0, at(held := parameters(*things))), held
def graph_of(*things):
    graph = made("cuGraphCreate", 0)
    for first in range(0, len(things), 8):
        node, held = kernel_node(*things[first : first + 8])
        made("cuGraphAddKernelNode_v2", graph, None, c_size_t(0), node)
    return graph
def instantiate(graph): return made("cuGraphInstantiateWithFlags", graph, c_uint64(0))
def replay(executable): cuda.cuGraphLaunch(executable, None)
def next_birth(): free(alloc(8))
"""
EACH = "for block in blocks: "

SEEN = {
    "a member of a structure": EACH + "launch(1, 2, 3, 4, 5, 6, 7, block)",
    "an interior pointer": EACH + "launch(block.value + MIB - 1)",
    "a launch with a configuration": EACH + "cuda.cuLaunchKernelEx(fields(), c_void_p(16), parameters(block), None)",
    "a cooperative launch": EACH + "cuda.cuLaunchCooperativeKernel(c_void_p(16), *[1] * 7, None, parameters(block))",
    "one buffer of parameters": """
        buffer, size = words(*blocks), c_size_t(8 * len(blocks))
        cuda.cuLaunchKernel(c_void_p(16), *[1] * 7, None, None, fields(1, at(buffer), 2, at(size)))
    """,
    "a library's kernel": """
        kernel = made("cuLibraryGetKernel", made("cuLibraryLoadData", *[None] * 3, 0, None, None, 0), b"k")
        for block in blocks: launch(block, stack=kernel.value)
    """,
    "a fill": EACH + "copy(block)",
    "a copy on the device": EACH + "cuda.cuMemcpyDtoDAsync_v2(table, block, c_size_t(64), None)",
    "a copy in two dimensions": EACH + "cuda.cuMemcpy2D_v2(fields(0, 0, 2, 0, block))",
    "a copy in three": EACH + "cuda.cuMemcpy3D_v2(fields(*[0] * 15, 2, 0, block))",
    "a batch of copies": """
        cuda.cuMemcpyBatchAsync_v2(words(*[table] * 20), words(*blocks), words(*[8] * 20), c_size_t(20))
    """,
    "a table of pointers": "upload(table, *blocks); launch(table)",
}
UNSEEN = {
    "a table in a symbol": "upload(0x10000, *blocks)",
    "a table in a table": "upload(table, *blocks); upload(other, table)",
    "a table that is copied": "upload(table, *blocks); cuda.cuMemcpyDtoD_v2(other, table, c_size_t(160))",
    "another process": EACH + "cuda.cuIpcGetMemHandle(fields(), block)",
    "a launch of the oldest kind": "cuda.cuLaunchGrid(c_void_p(16), 1, 1)",
    "a conditional node": """
        graph = made("cuGraphCreate", 0)
        made("cuGraphAddNode_v2", graph, None, None, c_size_t(0), fields(13)); replay(instantiate(graph))
    """,
}
NO_USE = {
    "a word past the block's end": EACH + "launch(block.value + MIB)",
    "a launch with no parameters": "cuda.cuLaunchKernel(c_void_p(16), *[1] * 7, None, None, None)",
    "an upload whose source is on the device": "cuda.cuMemcpyHtoD_v2(table, other, c_size_t(64))",
}


def trend_after(judged, body, **settings):
    ran = judged(f"{HELPERS}\n{dedent(body)}\ntidy()", **settings)
    return [line.trend for line in ran.piles]


@pytest.mark.parametrize(
    ("body", "trend"),
    [
        pytest.param(body, trend, id=name)
        for trend, ways in (("used", SEEN), ("unknown", UNSEEN), ("abandoned", NO_USE))
        for name, body in ways.items()
    ],
)
def test_a_use_after_the_last_allocation(judged, body, trend):
    assert trend_after(judged, body) == [trend]


def test_a_driver_that_gives_no_sizes_leaves_every_use_unknown(judged):
    assert trend_after(judged, "work()", DOUBLE_OLD_DRIVER="1") == ["unknown"]


# Each block is entered in its own step. Then only its holder is used.
INDIRECT = {
    "a table": ("upload(table, block, offset=8 * step)", "launch(table)"),
    "a graph": ("holders.append(instantiate(graph_of(block)))", "[*map(replay, holders)]"),
    "a child graph": (
        "graph = graph_of(); made('cuGraphAddChildGraphNode', graph, None, c_size_t(0), graph_of(block));"
        " holders.append(instantiate(graph))",
        "[*map(replay, holders)]",
    ),
    "a graph's copy": (
        "graph, copy_ = graph_of(), fields(0, 0, 0, 0, 2, 0, block);"
        " made('cuGraphAddMemcpyNode', graph, None, c_size_t(0), copy_, None); holders.append(instantiate(graph))",
        "[*map(replay, holders)]",
    ),
    "an updated graph": ("cuda.cuGraphExecUpdate_v2(executable, graph_of(*blocks), None)", "replay(executable)"),
    "an updated node": (
        "node, held = kernel_node(block); cuda.cuGraphExecKernelNodeSetParams_v2(executable, c_void_p(step + 1), node)",
        "replay(executable)",
    ),
    "a table in a graph": ("upload(table, block, offset=8 * step)", "replay(instantiate(graph_of(table)))"),
    "a texture": ("holders.append(made('cuTexObjectCreate', fields(2, block), None, None))", "[*map(launch, holders)]"),
}


def trend_of_blocks(judged, enter, finish):
    ran = judged(f"""{HELPERS.replace("range(20)", "range(0)")}
holders, executable = [], instantiate(graph_of())
for step in range(20): blocks.append(block := alloc(MIB)); {enter}; work()
next_birth(); {finish}
tidy()""")
    return [line.trend for line in ran.piles if line.cause == "cache"]


@pytest.mark.parametrize(("enter", "use"), INDIRECT.values(), ids=INDIRECT)
def test_a_block_is_used_when_what_refers_to_it_is(judged, enter, use):
    assert trend_of_blocks(judged, enter, use) == ["used"]


@pytest.mark.parametrize("way", ["a graph", "an updated node", "a texture"])
def test_and_not_otherwise(judged, way):
    assert trend_of_blocks(judged, INDIRECT[way][0], "work()") == ["abandoned"]


@pytest.mark.parametrize(
    "enter",
    [
        "upload(table, block); launch(table)",
        "cuda.cuGraphExecUpdate_v2(executable, graph_of(block), None); replay(executable)",
        "node, held = kernel_node(block); cuda.cuGraphExecKernelNodeSetParams_v2(executable, c_void_p(1), node);"
        " replay(executable)",
    ],
    ids=["table", "graph", "node"],
)
def test_an_address_that_is_overwritten_is_no_longer_used(judged, enter):
    assert trend_of_blocks(judged, enter, "work()") == ["abandoned"]


VIRTUAL = """
def reserve(size, at=0):
    return made("cuMemAddressReserve", c_size_t(size), c_size_t(0), c_uint64(at), c_uint64(0)).value
starts, first = [], reserve(16 * MIB)
for step in range(8):
    starts.append({where})
    handle = made("cuMemCreate", c_size_t(2 * MIB), (ctypes.c_int * 8)(1, 0, 1), c_uint64(0))
    cuda.cuMemMap(c_uint64(starts[-1]), c_size_t(2 * MIB), c_size_t(0), handle, c_uint64(0)), work()
for start_ in starts: launch({used})
"""


@pytest.mark.parametrize(
    ("where", "used", "trend"),
    [
        pytest.param("reserve(2 * MIB)", "start_ + 4096", "used", id="buffers that are used"),
        pytest.param("reserve(2 * MIB)", "0", "abandoned", id="buffers that are not"),
        pytest.param("first + step * 2 * MIB", "first", "unknown", id="one buffer that fills its reservation"),
        pytest.param("reserve(2 * MIB, first + (8 + step) * 2 * MIB)", "first", "unknown", id="one that extends it"),
    ],
)
def test_mapped_virtual_memory_is_used_through_its_buffers_address(judged, where, used, trend):
    assert [line.trend for line in judged(VIRTUAL.format(where=where, used=used)).piles] == [trend]


@pytest.mark.parametrize(("touched", "trend"), [("", "abandoned"), ("0", "unknown"), ("6 * MIB - 1", "unknown")])
def test_managed_memory_that_the_host_has_touched_may_have_been_read(judged, touched, trend):
    """The double's blocks are only addresses, so the program itself puts pages behind them."""
    body = f"""
        import mmap
        FIXED, mapping = 0x10, ctypes.CDLL(None).mmap
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANON | FIXED
        for _ in range(8):
            blocks.append(block := made("cuMemAllocManaged", c_size_t(6 * MIB), 1)); launch(block)
            mapping(block, c_size_t(6 * MIB), mmap.PROT_WRITE, flags, -1, c_size_t(0))
        for block in blocks: [ctypes.memset(block.value + offset, 1, 1) for offset in [{touched}]]
        tidy()
    """
    assert [line.trend for line in judged(body).piles] == [trend]


TYPES = {
    "p": r"CUdeviceptr|CUarray|void ?\*",
    "s": "CUstream",
    "e": "CUevent",
    "2": "CUDA_MEMCPY2D",
    "3": "CUDA_MEMCPY3D",
}


def check_letters(cuda_h):
    """Calls that are newer than the header are passed over."""

    def preprocessed(*words):
        return subprocess.run(["cc", "-E", "-P", *words], capture_output=True, text=True, check=True).stdout

    row = "-DROW(call, policy, cause, kind, before, after, a, b, c, names)=call names"
    rows = re.findall(r'(\w+) "([^"]+)"', preprocessed("-x", "c", row, SOURCES / "sources/driver/hooks.def"))
    header = preprocessed("-D__CUDA_API_VERSION_INTERNAL", cuda_h)
    prototypes = {name: words.split(",") for name, words in re.findall(r"CUresult (cu\w+)\((.*?)\)", header, re.DOTALL)}
    rows = [(re.sub("_pt(sz|ds)$", "", call), letters) for call, letters in rows]
    rows = [(call, letters) for call, letters in rows if call in prototypes]
    assert len(rows) > 100
    for call, letters in rows:
        for letter, parameter in zip(letters, prototypes[call][: len(letters)], strict=True):
            assert letter == "." or re.search(TYPES[letter], parameter), (call, parameter)


def test_each_letter_of_the_hook_table_stands_at_an_argument_of_its_type():
    check_letters(find_toolkit().include("cuda.h") / "cuda.h")
