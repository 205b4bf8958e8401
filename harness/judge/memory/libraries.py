"""All that the judge knows of particular libraries. A new one is a row in LIBRARIES."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from ...model.units import KIB, MIB


class Role(Enum):
    THIN = auto()
    """Passes the program's own request on."""
    COMPILER_RUNTIME = auto()
    """Allocates for the program's directives."""
    OBJECTS = auto()
    """One call makes an object, which may hold many blocks and handles."""
    FRAMEWORK = auto()
    """Keeps a cache between the program and the driver."""


OWN_CODE_BYTES = 512 * MIB
"""The most that a library's own kernels count as overhead. NCCL's take 190 MiB on an H200, PyTorch's 94 MiB."""
COMPILED_CODE_BYTES = 64 * MIB
"""The same for a library that compiles or loads code for the program. CuPy's own kernels take 2 MiB."""


@dataclass(frozen=True)
class Library:
    name: str
    role: Role = Role.OBJECTS
    module: str = "(?!)"
    """Found in the path of its files."""
    function: str = "(?!)"
    """Starts the names of its functions, for where it is linked statically."""
    own_module: str = "(?!)"
    own_function: str = "(?!)"
    """A frame that matches either shows that it allocates for itself or for its cache."""
    users_function: str = "(?!)"
    """A frame that matches shows that it does not, after all."""
    cache_switch: str | None = None
    code_bytes: int = OWN_CODE_BYTES
    unseen_module_bytes: int = 0
    """The most that each of its modules may take through private calls, which no hook sees."""
    destroyers: dict[str, str] = field(default_factory=dict)
    """For each call that makes an object, the call that ends it. The first that matches counts."""

    def destroyer(self, call: str | None) -> str | None:
        found = ((re.fullmatch(maker, call or ""), ender) for maker, ender in self.destroyers.items())
        return next((match.expand(ender) for match, ender in found if match), None)


RUNTIME, BINDINGS, SYSTEM = "CUDA runtime", "cuda-python", ""
GOMP, NVHPC = "libgomp", "NVIDIA OpenACC runtime"


def _file(name: str) -> str:
    """A file's name, not a folder's."""
    return rf"/lib{name}[^/]*$"


def _nvidia(name: str, prefix: str, destroyers: dict[str, str] | None = None) -> Library:
    paired = {rf"({prefix}\w*)Create": r"\1Destroy"}
    return Library(name, module=_file(prefix), function=f"p?{prefix}[A-Z]", destroyers=(destroyers or {}) | paired)


_ROWS = (
    Library(
        RUNTIME,
        Role.THIN,
        module=r"/libcudart[.-]",
        function=r"libcudart_static_|__cudart|__cuda|cudart::|(\S+ )?cuda[A-Z]\w*($|[<(])",
    ),
    Library(
        GOMP,
        Role.COMPILER_RUNTIME,
        module=r"/libgomp[.-]",
        function=r"GOACC_|GOMP_|gomp_|goacc_",
        own_function=r"^(GOMP_OFFLOAD_(run|async_run|init_device|load_image|openacc_(async_)?exec)|GOACC_parallel)",
    ),
    Library(
        NVHPC,
        Role.COMPILER_RUNTIME,
        module=r"/lib(acchost|accdevice|acccuda|accnotify|cudadevice|nvomp|cudafor)\w*\.so",
        function=r"__pgi_uacc|__nvomp|__hx",
        own_module="",
        users_function=r"^acc_malloc$",
        cache_switch="NV_ACC_MEM_MANAGE=0",
    ),
    _nvidia("cuBLAS", "cublas"),
    _nvidia("cuDNN", "cudnn"),
    replace(
        _nvidia("cuFFT", "cufft", {r"cufft(Xt)?(Create|Plan|MakePlan)\w*": "cufftDestroy"}),
        unseen_module_bytes=64 * KIB,  # 11 KiB were measured
    ),
    _nvidia("cuRAND", "curand", {r"curand(Generate|CreateGenerator)\w*": "curandDestroyGenerator"}),
    _nvidia("cuSOLVER", "cusolver"),
    _nvidia("cuSPARSE", "cusparse"),
    _nvidia("cuTENSOR", "cutensor"),
    _nvidia("NCCL", "nccl", {r"ncclComm(Init|Split|Shrink)\w*": "ncclCommDestroy", "ncclMemAlloc": "ncclMemFree"}),
    _nvidia("nvJPEG", "nvjpeg", {"nvjpegCreate(Simple|Ex|ExV2)": "nvjpegDestroy"}),
    Library("NVSHMEM", module=_file("nvshmem"), destroyers={r"nvshmemx?_init\w*": "nvshmem_finalize"}),
    Library("NPP", module=_file("npp"), destroyers={r"(npp[is])Malloc\w*": r"\1Free"}),
    Library("MPI", module=r"/lib(mpi|mpich|open-pal|open-rte|mca_\w+|uc[pstm]\w*)\.so|/mca_\w+\.so"),
    Library(
        "PyTorch",
        Role.FRAMEWORK,
        module=r"/lib(torch|c10)\w*\.so|-packages/torch/",
        own_module="",
        cache_switch="PYTORCH_NO_CUDA_MEMORY_CACHING=1",
    ),
    Library(
        "CuPy",
        Role.FRAMEWORK,
        module=r"-packages/cupy(_backends|x)?/",
        own_module=r"-packages/cupy/",
        cache_switch="cupy.cuda.set_allocator(None)",
        code_bytes=COMPILED_CODE_BYTES,
    ),
    Library(
        "RMM",
        module=r"/librmm[^/]*$|-packages/rmm/",
        function=r"(\S+ )?rmm::",
        own_function=r"rmm::.*(pool|arena|binning|fixed_size|stream_ordered)_memory_resource",
        cache_switch="rmm.reinitialize(pool_allocator=False), or a cuda_memory_resource in C++",
    ),
    Library(BINDINGS, Role.THIN, module=r"-packages/cuda/(bindings|core)/"),
    Library(
        SYSTEM,
        Role.THIN,
        module=r"/(lib(c|pthread|dl|stdc\+\+|gcc_s|ffi|gfortran|python[\d.]*)[.-][^/]*|ld-[^/]*|python[\d.]*)$"
        r"|/lib-dynload/",
        function=r"_start$|(\S+ )?(std|thrust|cub|__gnu_cxx)::",
    ),
)
LIBRARIES = {library.name: library for library in _ROWS}


def library_named(name: str | None) -> Library:
    """An installed package that has no row is taken to make objects, and to load code for the program."""
    return LIBRARIES.get(name or SYSTEM) or Library(name or SYSTEM, code_bytes=COMPILED_CODE_BYTES)
