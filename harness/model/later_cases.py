"""The built-in cases that the first release lacked. A baseline lists those of them that it has seen run."""

LATER_CASES = frozenset({
    "frameworks/torch-native", "frameworks/torch-native-fixed", "frameworks/torch-expandable",
    "frameworks/torch-expandable-fixed", "frameworks/torch-async", "frameworks/torch-async-fixed",
    "frameworks/torch-uncached", "frameworks/torch-uncached-fixed", "frameworks/torch-graph",
    "frameworks/torch-graph-fixed", "frameworks/cupy-thread", "frameworks/cupy-thread-fixed", "frameworks/jax",
    "frameworks/jax-fixed", "frameworks/numba", "frameworks/numba-fixed", "frameworks/rmm-pool",
    "frameworks/rmm-pool-fixed", "frameworks/rmm-arena", "frameworks/rmm-arena-fixed", "kokkos/view",
    "kokkos/view-fixed", "openmp/enter-data", "openmp/enter-data-fixed", "openmp/pooled", "openmp/pooled-fixed",
    "openmp/target-alloc", "openmp/target-alloc-fixed", "pools/suballocated-nvtx-fixed",
})  # fmt: skip
