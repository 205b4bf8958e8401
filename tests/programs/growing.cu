/* Programs whose memory piles up. Each marks the line that a report must name with its own name. */
#include <unistd.h>

#include <thread>

#include "shapes.h"

static void starts_late()
{
    Blocks log;
    for (int step = 0; step < 1000; step++) {
        work();
        if (step >= 880)
            log.push_back(allocate(MIB)); /* starts-late */
    }
    release(log);
}

static void then_evaluation()
{
    Blocks losses;
    for (int step = 0; step < 100; step++) {
        losses.push_back(allocate(2 * MIB)); /* then-evaluation */
        work(losses.back());
    }
    work(nullptr, 200);
    release(losses);
}

static void five_steps()
{
    Blocks snapshots;
    for (int epoch = 0; epoch < 5; epoch++) {
        work(nullptr, 100);
        for (int layer = 0; layer < 3; layer++)
            snapshots.push_back(allocate(32 * MIB)); /* five-steps */
    }
    release(snapshots);
}

static void uploads()
{
    static char frame[256 * KIB];
    Blocks frames;
    for (int i = 0; i < 200; i++) {
        frames.push_back(allocate(sizeof frame)); /* uploads */
        CHECK(cudaMemcpy(frames.back(), frame, sizeof frame, cudaMemcpyHostToDevice));
    }
    release(frames);
}

static void beside_temporaries()
{
    Blocks kept;
    for (int step = 0; step < 80; step++) {
        Blocks made;
        for (size_t bytes : {MIB, 128 * MIB, 64 * MIB})
            made.push_back(allocate(bytes)); /* beside-temporaries */
        work(made[1]);
        kept.push_back(made[0]);
        made.erase(made.begin());
        release(made);
    }
    release(kept);
}

static void waits_while_tidying()
{
    Blocks cache;
    int result;
    void *total = allocate(KIB);
    for (int step = 0; step < 50; step++) {
        cache.push_back(allocate(4 * MIB)); /* waits-while-tidying */
        work(total);
    }
    for (void *block : cache) {
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaFree(block));
    }
    CHECK(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(total));
}

static void small_everywhere()
{
    Blocks notes;
    for (int step = 0; step < 40; step++) {
        notes.push_back(allocate(16 * KIB)); /* small-everywhere */
        notes.push_back(allocate(16 * KIB)); /* small-everywhere */
        work();
        notes.push_back(allocate(16 * KIB)); /* small-everywhere */
    }
    release(notes);
}

static void thread_for_each_request()
{
    Blocks sessions;
    for (int request = 0; request < 24; request++) {
        std::thread([&] {
            sessions.push_back(allocate(2 * MIB)); /* thread-for-each-request */
            work(sessions.back());
        }).join();
    }
    release(sessions);
}

static void streams()
{
    std::vector<cudaStream_t> all(300);
    for (cudaStream_t &stream : all) {
        CHECK(cudaStreamCreate(&stream)); /* streams */
        touch<<<1, 32, 0, stream>>>(nullptr);
        CHECK(cudaStreamSynchronize(stream));
    }
    for (cudaStream_t stream : all)
        CHECK(cudaStreamDestroy(stream));
}

static void modules()
{
    std::vector<CUmodule> all;
    for (int i = 0; i < 20; i++) {
        all.push_back(load_module(8 * MIB)); /* modules */
        work();
    }
    for (CUmodule module : all)
        CHECK(cuModuleUnload(module));
}

static void managed_server()
{
    void *table;
    CHECK(cudaMallocManaged(&table, 8 * MIB));
    for (int request = 0; request < 2000; request++) {
        cudaStream_t stream;
        CHECK(cudaStreamCreate(&stream)); /* managed-server */
        work(table);
        usleep(10000);
    }
}

static void managed_results()
{
    Blocks results(40);
    for (void *&result : results) {
        CHECK(cudaMallocManaged(&result, MIB)); /* managed-results */
        work(result);
    }
    release(results);
}

static void idle_server()
{
    for (int request = 0; request < 500; request++) {
        allocate(2 * MIB); /* idle-server */
        usleep(40000);
    }
}

static void out_of_memory()
{
    void *block;
    work();
    if (cudaMalloc(&block, MIB * MIB) != cudaSuccess) /* out-of-memory */
        puts("out of memory: giving up");
}

int main(int, char **argv)
{
    return run(argv, {
        {"starts-late", starts_late}, {"then-evaluation", then_evaluation}, {"five-steps", five_steps},
        {"uploads", uploads}, {"beside-temporaries", beside_temporaries},
        {"waits-while-tidying", waits_while_tidying}, {"small-everywhere", small_everywhere},
        {"thread-for-each-request", thread_for_each_request}, {"streams", streams}, {"modules", modules},
        {"managed-server", managed_server}, {"managed-results", managed_results},
        {"idle-server", idle_server}, {"out-of-memory", out_of_memory},
    });
}
