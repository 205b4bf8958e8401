// Hand-made classes with the names of AMReX's arena and Umpire's pool, and a bump allocator with no name at all.
#include <cuda.h>

#include <cstring>

const size_t MIB = 1 << 20;

struct Bump {
    CUdeviceptr block = 0, next = 0, spare = 0;
};

#define ALLOCATE(bump, bytes) \
    if (!bump.block) \
        cuMemAlloc(&bump.block, 60 * MIB), bump.next = bump.block; \
    CUdeviceptr part = bump.spare ? bump.spare : (bump.next += bytes) - bytes; \
    bump.spare = 0; \
    return (void *)part

struct Arena {
    virtual void *alloc(size_t) = 0;
    virtual void free(void *) = 0;
    Bump bump;
};

struct Strategy {
    virtual void *allocate(size_t) = 0;
    virtual void deallocate(void *, size_t) = 0;
    Bump bump;
};

struct Plain : Arena {
    void *alloc(size_t bytes) { ALLOCATE(bump, bytes); } /* plain */
    void free(void *part) { bump.spare = (CUdeviceptr)part; }
};

static void work(Arena *arena, Strategy *pool, bool fixed)
{
    for (int step = 0; step < 20; step++) {
        void *part = arena ? arena->alloc(2 * MIB) : pool->allocate(2 * MIB); /* part */
        cuMemsetD8((CUdeviceptr)part, 0, 0);
        if (fixed)
            arena ? arena->free(part) : pool->deallocate(part, 0);
    }
    cuMemFree(arena ? arena->bump.block : pool->bump.block);
}

#line 1 "AMReX_CArena.H"
namespace amrex {
struct CArena : Arena {
    void *alloc(size_t bytes) { ALLOCATE(bump, bytes); }
    void free(void *part) { bump.spare = (CUdeviceptr)part; }
};
} // namespace amrex

#line 1 "/include/umpire/QuickPool.hpp"
namespace umpire::strategy {
struct QuickPool : Strategy {
    void *allocate(size_t bytes) { ALLOCATE(bump, bytes); }
    void deallocate(void *part, size_t) { bump.spare = (CUdeviceptr)part; }
};
} // namespace umpire::strategy

#line 1 "main.cpp"
int main(int argc, char **argv)
{
    CUcontext context;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    Arena *arena = !strcmp(argv[1], "AMReX")   ? (Arena *)new amrex::CArena
                   : !strcmp(argv[1], "plain") ? new Plain
                                               : nullptr;
    work(arena, new umpire::strategy::QuickPool, argc > 2);
}
