"""The built-in cases that a baseline treats in a way of their own."""

INTERMITTENT = frozenset({"frameworks/jax", "frameworks/jax-fixed", "graphs/while-node", "owners/children-at-once"})
"""They fail under the tool only in some runs, so a baseline that saw a good run cannot rule the failure out."""

LATER_CASES = frozenset({
    "arrays/sparse", "arrays/sparse-fixed", "arrays/sparse-tiles", "arrays/sparse-tiles-fixed",
    "endings/lost-in-handler", "endings/lost-in-handler-fixed", "frameworks/torch-native",
    "frameworks/torch-native-fixed", "frameworks/torch-expandable", "frameworks/torch-expandable-fixed",
    "frameworks/torch-async", "frameworks/torch-async-fixed", "frameworks/torch-uncached",
    "frameworks/torch-uncached-fixed", "frameworks/torch-graph", "frameworks/torch-graph-fixed",
    "frameworks/cupy-thread", "frameworks/cupy-thread-fixed", "frameworks/jax", "frameworks/jax-fixed",
    "frameworks/numba", "frameworks/numba-fixed", "frameworks/rmm-pool", "frameworks/rmm-pool-fixed",
    "frameworks/rmm-arena", "frameworks/rmm-arena-fixed", "graphs/freed-by-free", "graphs/freed-by-free-async",
    "graphs/while-node", "graphs/while-on-host", "green/block", "green/block-fixed", "handles/textures",
    "handles/textures-fixed", "handles/pools", "handles/pools-fixed", "ipc/cache", "ipc/cache-fixed", "ipc/imported",
    "ipc/imported-fixed", "kokkos/view", "kokkos/view-fixed", "libraries/cufft", "libraries/cufft-fixed",
    "libraries/curand", "libraries/curand-fixed", "libraries/cusolver", "libraries/cusolver-fixed",
    "libraries/cusparse", "libraries/cusparse-fixed", "libraries/nccl", "libraries/nccl-fixed", "libraries/nccl-buffer",
    "libraries/nccl-buffer-fixed", "openacc/all-apis", "openacc/all-apis-fixed", "openacc/deep-copy",
    "openacc/deep-copy-fixed", "openacc/attach", "openacc/attach-fixed", "openacc/host-data", "openacc/host-data-fixed",
    "openacc/declare", "openacc/declare-fixed", "openacc/warm-pool", "openacc/warm-pool-fixed", "openacc/component",
    "openacc/component-fixed", "openacc/queues", "openacc/queues-fixed", "openmp/enter-data", "openmp/enter-data-fixed",
    "openmp/pooled", "openmp/pooled-fixed", "openmp/target-alloc", "openmp/target-alloc-fixed", "openmp/gcc-member",
    "openmp/gcc-member-fixed", "openmp/flang-allocatable", "openmp/flang-allocatable-fixed", "owners/fork-then-exit",
    "owners/fork-then-quiet-exit", "owners/clone-then-exec", "owners/fork-then-exec", "pools/suballocated-nvtx-fixed",
    "pools/host-block", "pools/host-block-fixed", "vmm/multicast", "vmm/multicast-fixed",
    "owners/children-at-once", "owners/children-in-turn", "arenas/amrex", "arenas/amrex-fixed", "arenas/umpire",
    "arenas/umpire-fixed", "frameworks/torch-pinned", "frameworks/torch-pinned-fixed", "frameworks/torch-graph-pools",
    "frameworks/torch-graph-pools-fixed", "host/nvrtc-programs", "host/nvrtc-programs-fixed",
})  # fmt: skip
"""The first release lacked these. A baseline lists those of them that it has seen run."""
