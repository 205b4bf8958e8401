/* A hand-made CUPTI, driver and NVML in one, with a program that plays its arguments to an injected library. */
#include <cupti.h>

enum { BLOCK = 64 << 20, CONTEXT = 500 << 20 };

int InitializeInjection(void);

static CUpti_CallbackFunc callback;
static unsigned long long used = 1 << 20;
static int contexts, blocks;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function, void *data)
{
    callback = function;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain)
{
    return 0;
}
CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, uint32_t id)
{
    return 0;
}
CUresult cuCtxGetDevice(CUdevice *device)
{
    return contexts ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuDeviceGetPCIBusId(char *bus, int size, CUdevice device)
{
    return CUDA_SUCCESS;
}
int nvmlInit_v2(void)
{
    return 0;
}
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, void **gpu)
{
    return 0;
}
int nvmlDeviceGetComputeRunningProcesses_v3(void *gpu, unsigned *count, void *processes)
{
    return 1;
}

int nvmlDeviceGetMemoryInfo(void *gpu, unsigned long long *memory)
{
    memory[0] = 1ull << 36;
    memory[1] = memory[0] - used - (unsigned long long)contexts * CONTEXT - (unsigned long long)blocks * BLOCK;
    return 0;
}

int main(int argc, char **argv)
{
    InitializeInjection();
    while (*++argv) {
        char event = **argv;
        if (event == 'c' || event == 'd')
            callback(NULL, CUPTI_CB_DOMAIN_RESOURCE,
                     event == 'c' ? CUPTI_CBID_RESOURCE_CONTEXT_CREATED : CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                     NULL);
        contexts += (event == 'c') - (event == 'd');
        blocks = contexts ? blocks + (event == 'a') - (event == 'f') : 0;
        callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, 1, &(CUpti_CallbackData){CUPTI_API_EXIT, "cuAnyCall"});
    }
}
