/* Runtimes load their tools by a path in the environment, and may do so before they load the driver.
 * So those paths name the bypass detector, and these entry points lead on to the stand-in. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

static void *in_stand_in(const char *name, int flags)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | flags);
    void *function = library ? dlsym(library, name) : NULL;
    dlerror();
    return function;
}

/* ACC_PROFLIB */
EXPORTED void acc_register_library(void *add, void *remove, void *look_up)
{
    (void)remove, (void)look_up;
    void (*start)(void *) = in_stand_in("leakcov_openacc", 0);
    if (start)
        start(add);
}

/* OMP_TOOL_LIBRARIES. A tool slows the host's parallel regions, so a program that cannot offload gets none. */
EXPORTED void *ompt_start_tool(unsigned version, const char *runtime)
{
    (void)version, (void)runtime;
    bool offloads = dlsym(RTLD_DEFAULT, "__tgt_register_lib");
    void *(*start)(void) = offloads ? in_stand_in("leakcov_openmp", 0) : NULL;
    dlerror();
    return start ? start() : NULL;
}

/* NVTX_INJECTION64_PATH */
EXPORTED int InitializeInjectionNvtx2(void *export_table)
{
    int (*start)(void *) = in_stand_in("leakcov_nvtx_ranges", 0);
    return start ? start(export_table) : 0;
}

/* Of NVTX's extensions, only the one for memory is answered. */
EXPORTED int InitializeInjectionNvtxExtension(const uint16_t *module)
{
    enum { ID = 2, VERSION = 3, MEMORY = 1, MEMORY_VERSION = 0x0102 };
    bool is_memory = module[ID] == MEMORY && module[VERSION] == MEMORY_VERSION;
    int (*start)(const void *) = is_memory ? in_stand_in("leakcov_nvtx_memory", 0) : NULL;
    return start ? start(module) : 0;
}

/* KOKKOS_TOOLS_LIBS */
struct kokkos_space {
    char name[64];
};

EXPORTED void kokkosp_allocate_data(struct kokkos_space space, const char *label, const void *address, uint64_t bytes)
{
    (void)bytes;
    static void (*known)(const char *, const void *);
    if (strncmp(space.name, "Cuda", strlen("Cuda")))
        return;
    void (*allocated)(const char *, const void *) = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!allocated)
        __atomic_store_n(&known, allocated = in_stand_in("leakcov_kokkos", RTLD_NOLOAD), __ATOMIC_RELAXED);
    if (allocated)
        allocated(label, address);
}

/* Unless told otherwise, Kokkos waits for the GPU around each kernel for its tool's sake. */
EXPORTED void kokkosp_request_tool_settings(uint32_t count, bool *requires_fences)
{
    (void)count;
    *requires_fences = false;
}
