// A hand-made Kokkos, which loads its tool as Kokkos does.
#include <cstdint>
#include <cstdlib>
#include <cuda.h>
#include <dlfcn.h>

namespace Kokkos {
struct Space {
    char name[64];
};
void *tool;
bool fences = true;

CUdeviceptr allocate(const char *label, size_t bytes)
{
    CUdeviceptr address;
    cuMemAlloc(&address, bytes);
    auto announce = (void (*)(Space, const char *, void *, uint64_t))dlsym(tool, "kokkosp_allocate_data");
    announce({"Cuda"}, label, (void *)address, bytes);
    return address;
}

void start()
{
    CUcontext context;
    tool = dlopen(getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW | RTLD_GLOBAL);
    ((void (*)(uint32_t, bool *))dlsym(tool, "kokkosp_request_tool_settings"))(1, &fences);
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    allocate("Kokkos::InternalScratchSpace", 2 << 20);
}
} // namespace Kokkos
