"""Holds the hook table against the toolkit's list of driver calls, so that a new one is noticed."""

import re
import subprocess

import pytest

from harness.build.probe import SOURCES
from harness.build.toolkit import find_toolkit

SUSPECT = re.compile(
    r"Alloc|Create|Free|Destroy|Load|Unload|Register|Unregister|Import|Open|Close|Release|Retain|Map|Unmap|Instantiate|Launch|Reserve"
)
EXEMPT = (
    # Forms from before CUDA 3.2, which no current header reaches
    r"cu64.*|cu(MemAlloc|MemAllocPitch|MemAllocHost|MemFree|ArrayCreate|Array3DCreate|CtxCreate)",
    # Listed by CUPTI, but declared by no public header
    r"cuMemHostAlloc_v2|cuMemPeer(Un)?[rR]egister|cuSemaphore\w+|cuStreamCreateForCaptureToCig",
    r"cuMultiKernel\w+|cuBinaryFree|cuNNSetAllocator",
    # Graphics interoperation: the other API owns the memory
    r"cu(D3D\d+|GL|EGL|VDPAU|Graphics|WGL)\w+|cuEventCreateFrom\w+",
    # Queries
    r"cu\w*Get(?!Mapped)\w*|cu\w+IsLoaded",
    # Objects on the host
    r"cu(Link|TexRef|SurfRef|UserObject|Logs|Coredump|Graph(Retain|Release)UserObject|LaunchHostFunc)\w*",
    r"cuGraph(Create|Destroy|DestroyNode|ConditionalHandleCreate\w*)|cuTensorMap\w+",
    r"cuDevice(Un)?[rR]egisterAsyncNotification|cu(Import|Destroy)ExternalSemaphore",
    # Addresses and views, whose memory is counted where it was made
    r"cuMemAddress(Reserve|Free)|cuMemMapArrayAsync\w*|cuExternalMemoryGetMapped\w+",
    # Found by walking the graph when it is instantiated
    r"cuGraphAddMemFreeNode",
    # Deprecated launches: what they reserve shows as unexplained
    r"cuLaunch|cuLaunchGrid(Async)?|cuLaunchCooperativeKernelMultiDevice",
)


@pytest.fixture(scope="module")
def calls():
    toolkit = find_toolkit()
    includes = [f"-I{toolkit.include(name)}" for name in ("cuda.h", "cupti.h", "crt/host_defines.h")]
    expanded = subprocess.run(
        ["cc", "-E", *includes, SOURCES / "sources/driver/hooks.c"], capture_output=True, text=True, check=True
    ).stdout
    listed = re.findall(r"CUPTI_DRIVER_TRACE_CBID_(cu\w+)\s*=", toolkit.header("cupti_driver_cbid.h").read_text())
    return set(listed), re.findall(r'\{"(cu\w+)"', expanded)


def test_every_call_that_may_hold_memory_is_hooked_or_exempt_for_a_reason(calls):
    listed, hooked = calls
    exempt = re.compile("|".join(EXEMPT))
    assert len(listed) > 500
    unnoticed = [name for name in listed - set(hooked) if SUSPECT.search(name) and not exempt.fullmatch(name)]
    assert not unnoticed, " ".join(sorted(unnoticed))


def test_a_hooked_call_is_hooked_once_and_for_per_thread_streams_too(calls):
    listed, hooked = calls
    assert len(set(hooked)) == len(hooked)
    assert {name + suffix for name in hooked for suffix in ("_ptsz", "_ptds")} & listed <= set(hooked)
