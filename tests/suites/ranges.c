// Loses memory inside NVTX ranges, in the way that its argument names.
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 50 };

static CUdeviceptr kept[STEPS];

static void work(int step, const char *phase)
{
    CUdeviceptr block;
    nvtxRangePushA(phase);
    cuMemAlloc(&block, 1 << 20);
    cuLaunchKernel((CUfunction)16, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    if (!strcmp(phase, "validate"))
        kept[step] = block;
    else
        cuMemFree(block);
    nvtxRangePop();
}

static void steps(const char *const *phases)
{
    for (int step = 0; step < STEPS; step++) {
        char name[32];
        snprintf(name, sizeof name, "step %d", step);
        nvtxRangePushA(name);
        for (const char *const *phase = phases; *phase; phase++)
            work(step, *phase);
        nvtxRangePop();
    }
}

static void registered_and_started(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("app");
    nvtxEventAttributes_t event = {
        .version = NVTX_VERSION, .size = sizeof event, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    event.message.registered = nvtxDomainRegisterStringW(domain, L"halo2d");
    nvtxRangeId_t outer = nvtxDomainRangeStartEx(domain, &event);
    nvtxRangeEnd(nvtxRangeStartA("inner"));
    cuMemAlloc(kept, 4 << 20);
    nvtxDomainRangeEnd(domain, outer);
    cuMemAlloc(kept, 2 << 20);
}

static void all_different(long count)
{
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "request %lx", i * 0x9e3779b97f4a7c15UL);
        nvtxRangePushA(name);
        if (i % 2)
            nvtxRangePop(), nvtxRangePop();
    }
}

int main(int count, char **words)
{
    CUcontext context;
    int depth = nvtxRangePushA("set-up");
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    nvtxRangePop();
    if (!strcmp(words[1], "one-phase"))
        steps((const char *[]){"train", "validate", NULL});
    if (!strcmp(words[1], "freed-at-exit")) {
        steps((const char *[]){"validate", NULL});
        for (int step = 0; step < STEPS; step++)
            cuMemFree(kept[step]);
    }
    if (!strcmp(words[1], "started"))
        registered_and_started();
    if (count > 2)
        all_different(atol(words[2]));
    return depth != NVTX_NO_PUSH_POP_TRACKING;
}
