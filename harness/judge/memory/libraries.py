"""All that the judge knows of particular libraries. A new one is a row in LIBRARIES."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from ...model.analysis import Purpose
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
    file: str = "(?!)"
    """Found in the path of its sources, for where it is made of headers or of Python."""
    own_module: str = "(?!)"
    own_function: str = "(?!)"
    """A frame that matches either shows that it allocates for itself or for its cache."""
    innermost_function: str = "(?!)"
    """Starts the names of its functions that never call the user's code, so that whatever they call is its own."""
    own_label: str = "(?!)"
    """Starts the labels of the blocks that it keeps for itself."""
    cache_switch: str | None = None
    """What turns its pool off. It is empty if nothing does, and None if there is no pool."""
    needs_agent: bool = False
    """Its pool is hooked from inside the program's Python."""
    pool_function: str = ""
    """A frame that matches shows that a block backs the pool that the probe hooks."""
    defragment: str = "allocate the largest sizes first, or round sizes up to a few"
    expand: str = ""
    """What makes its pool grow in place, by mapping pages."""
    set_up_frame: str = "(?!)"
    pass_frame: str = "(?!)"
    """Found in "file:function" where it sets a model up, and where it makes one pass through a model."""
    roles: dict[Purpose, str] = field(default_factory=dict)
    """Found in "file:function" too. The innermost frame that matches says what a tensor is for."""
    cap_setting: str = ""
    """What limits the size of its pool."""
    packages: tuple[str, ...] = ()
    """What only these Python packages hold after a test is the framework's own."""
    compiles: bool = False
    """It makes or loads code for the program, so there is no end to how much it may load."""
    unseen_module_bytes: int = 0
    """The most that each of its modules may take through private calls, which no hook sees."""
    is_nvidias: bool = False
    destroyers: dict[str, str] = field(default_factory=dict)
    """For each call that makes an object, the call that ends it. The first that matches counts."""

    @property
    def code_bytes(self) -> int:
        return COMPILED_CODE_BYTES if self.compiles else OWN_CODE_BYTES

    def destroyer(self, call: str | None) -> str | None:
        found = ((re.fullmatch(maker, call or ""), ender) for maker, ender in self.destroyers.items())
        return next((match.expand(ender) for match, ender in found if match), None)


RUNTIME, BINDINGS, SYSTEM = "CUDA runtime", "cuda-python", ""
GOMP, NVHPC, OPENMP = "libgomp", "NVIDIA OpenACC runtime", "LLVM OpenMP"


def _file(name: str) -> str:
    """A file's name, not a folder's."""
    return rf"/lib{name}[^/]*$"


def _nvidia(name: str, prefix: str, destroyers: dict[str, str] | None = None) -> Library:
    paired = {rf"({prefix}\w*)Create": r"\1Destroy"}
    function = f"p?{prefix}[A-Z]"
    return Library(
        name, module=_file(prefix), function=function, is_nvidias=True, destroyers=(destroyers or {}) | paired
    )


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
        module=r"/lib(acchost|accdev|acccuda|accnotify|cudadevice|nvomp)\w*\.so",
        function=r"__pgi_(?!dev_)|__nvomp|__hx",
        own_module=r"/lib(acc|cudadevice)\w*\.so",
        own_function=r"^__pgi_uacc|^__nvomp_target(_nowait|_with_module\w*)?$|^__(nvomp|hx)\w*([iI]nit|[lL]aunch|[lL]oad)",
        innermost_function="__pgi_uacc",
        cache_switch="NV_ACC_MEM_MANAGE=0",
    ),
    Library("CUDA Fortran", Role.COMPILER_RUNTIME, module=r"/libcudafor\w*\.so", function=r"pgf90_|__pgi_dev_"),
    Library(
        OPENMP,
        Role.COMPILER_RUNTIME,
        module=r"/lib(omptarget|omp|LLVM)[.-]",
        function=r"__tgt_|__kmpc_|\.omp_offloading\.",
        own_module="",
        cache_switch="LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=0",
    ),
    Library(
        "Kokkos",
        Role.COMPILER_RUNTIME,
        module=_file("kokkos"),
        function=r"(\S+ )?(Kokkos|desul)::",
        file=r"/Kokkos_\w+\.[ch]pp$",
        own_function=r"Kokkos::(Impl::CudaInternal::|(Cuda::impl_)?initialize\()|desul::Impl::\w+lock_arrays",
        own_label=r"Kokkos::(Internal|CudaSpace::|UniqueToken)",
    ),
    Library(
        "AMReX",
        Role.COMPILER_RUNTIME,
        module=_file("amrex"),
        function=r"(\S+ )?amrex::",
        file=r"/AMReX(_\w+)?\.(H|cpp)$",
        own_function=r"^amrex::(CArena::|Initialize\(|Gpu::Device::)",
        cache_switch="",
        pool_function=r"^amrex::CArena::",
    ),
    Library(
        "Umpire",
        Role.COMPILER_RUNTIME,
        module=_file("umpire"),
        function=r"(\S+ )?umpire::",
        file=r"/src/umpire/|/umpire/.*\.(hpp|inl)$",
        own_function=r"umpire::strategy::\w*Pool",
        cache_switch="",
        pool_function=r"umpire::strategy::(QuickPool|DynamicPoolList|FixedPool|MixedPool)::",
    ),
    _nvidia("NVRTC", "nvrtc", {r"nvrtc(Create|Compile)Program": "nvrtcDestroyProgram"}),
    _nvidia("cuBLAS", "cublas"),
    _nvidia("cuDNN", "cudnn"),
    replace(
        _nvidia("cuFFT", "cufft", {r"cufft(Xt)?(Create|Plan|MakePlan)\w*": "cufftDestroy"}),
        unseen_module_bytes=64 * KIB,  # 11 KiB were measured
    ),
    _nvidia("cuRAND", "curand", {r"curand(Generate|CreateGenerator)\w*": "curandDestroyGenerator"}),
    _nvidia("cuSOLVER", "cusolver", {r"cusolverSp.csrqr\w*": "cusolverSpDestroyCsrqrInfo"}),
    _nvidia("cuSPARSE", "cusparse"),
    _nvidia("cuTENSOR", "cutensor"),
    _nvidia("NCCL", "nccl", {r"ncclComm(Init|Split|Shrink)\w*": "ncclCommDestroy", "ncclMemAlloc": "ncclMemFree"}),
    _nvidia("nvJPEG", "nvjpeg", {"nvjpegCreate(Simple|Ex|ExV2)": "nvjpegDestroy"}),
    Library("NVSHMEM", module=_file("nvshmem"), destroyers={r"nvshmemx?_init\w*": "nvshmem_finalize"}),
    Library("NPP", module=_file("npp"), destroyers={r"(npp[is])Malloc\w*": r"\1Free"}),
    Library("MPI", module=r"/lib(mpi|mpich|open-pal|open-rte|mca_\w+|uc[pstm]\w*)\.so|/mca_\w+\.so", own_module=""),
    Library(
        "PyTorch",
        Role.FRAMEWORK,
        module=r"/lib(torch|c10)\w*\.so|-packages/torch/",
        own_module="",
        packages=("torch",),
        cache_switch="PYTORCH_NO_CUDA_MEMORY_CACHING=1",
        defragment="run the largest sizes first",
        expand="set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
        set_up_frame=r"/torch/nn/(modules/\w+\.py:(__init__|_apply)$|parallel/\w+\.py:__init__$)|:from_pretrained$"
        r"|/torch/(optim/|serialization\.py|autograd/__init__\.py:backward$)",
        pass_frame=r"/torch/(nn/modules/module\.py:_call_impl|autograd/__init__\.py:backward)$",
        roles={
            "weights": r"/torch/(nn/modules/\w+\.py:(__init__|_apply)$|serialization\.py)|:from_pretrained$",
            "optimiser state": r"/torch/optim/",
            "gradients": r"/torch/(autograd/__init__\.py:(backward|grad)$|nn/parallel/\w+\.py:__init__$)",
            "activations": r"/torch/nn/modules/module\.py:_call_impl$",
        },
        cap_setting="torch.cuda.set_per_process_memory_fraction",
    ),
    Library(
        "JAX",
        Role.FRAMEWORK,
        module=r"-packages/(jaxlib|jax_plugins|jax_cuda\w+)/",
        own_module="",
        packages=("jax", "jaxlib"),
        cache_switch="XLA_PYTHON_CLIENT_ALLOCATOR=platform",
        needs_agent=True,
        compiles=True,
        set_up_frame=r"/(flax|optax|equinox|haiku)/.*:(__init__|init\w*)$",
        roles={"optimiser state": r"/optax/.*:init\w*$", "weights": r"/(flax|equinox|haiku)/.*:(__init__|init\w*)$"},
        cap_setting="XLA_PYTHON_CLIENT_MEM_FRACTION",
    ),
    Library(
        "numba",
        Role.FRAMEWORK,
        file=r"/numba/cuda/",
        packages=("numba",),
        cache_switch="NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT=0",
        needs_agent=True,
        pool_function=r"^memalloc$",
        compiles=True,
    ),
    Library(
        "CuPy",
        Role.FRAMEWORK,
        module=r"-packages/cupy(_backends|x)?/",
        own_module=r"-packages/cupy/",
        packages=("cupy", "cupyx", "cupy_backends"),
        cache_switch="cupy.cuda.set_allocator(None)",
        needs_agent=True,
        cap_setting="set_limit() or CUPY_GPU_MEMORY_LIMIT",
        defragment="call free_all_blocks() on the pool between phases, or run the largest sizes first",
        compiles=True,
    ),
    Library(
        "RMM",
        module=r"/librmm[^/]*$|-packages/rmm/",
        function=r"(\S+ )?rmm::",
        own_function=r"rmm::.*(pool|arena|binning|fixed_size|stream_ordered)_memory_resource",
        cache_switch="rmm.reinitialize(pool_allocator=False), or a cuda_memory_resource in C++",
        pool_function=r"rmm::.*(pool|arena)_memory_resource",
    ),
    Library(BINDINGS, Role.THIN, module=r"-packages/cuda/(bindings|core)/"),
    Library(
        SYSTEM,
        Role.THIN,
        module=r"/(lib(c|pthread|dl|stdc\+\+|gcc_s|ffi|gfortran|python[\d.]*)[.-][^/]*|ld-[^/]*|python[\d.]*)$"
        r"|/lib-dynload/",
        function=r"_start$|(\S+ )?(std|thrust|cub|__gnu_cxx|testing)::"
        r"|acc_(init|malloc|(p|present_or_)?(copyin|create)(_async)?)$",  # of a static OpenACC runtime
    ),
)
LIBRARIES = {library.name: library for library in _ROWS}


def library_named(name: str | None) -> Library:
    """An installed package that has no row is taken to make objects, and to load code for the program."""
    return LIBRARIES.get(name or SYSTEM) or Library(name or SYSTEM, compiles=True)
