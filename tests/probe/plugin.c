/* One thread loads a plugin whose constructor starts the driver, while another starts it too. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

static int use_the_gpu(void)
{
    CUcontext context;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0);
}

#ifdef PLUGIN
__attribute__((constructor)) static void start(void)
{
    usleep(200000); /* with the loader's lock held */
    use_the_gpu();
}
#else
static void *load(void *path)
{
    return dlopen(path, RTLD_NOW);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    void *plugin;
    pthread_create(&thread, NULL, load, argv[argc - 1]);
    usleep(100000);
    return use_the_gpu() || pthread_join(thread, &plugin) || !plugin;
}
#endif
