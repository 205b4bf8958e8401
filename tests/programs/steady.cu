/* Correct programs whose memory rises for a while, and which could be mistaken for growing ones. */
#include <unistd.h>

#include <deque>
#include <random>
#include <thread>

#include "shapes.h"

static void tape()
{
    Blocks saved;
    for (int step = 0; step < 100; step++) {
        saved.push_back(allocate(2 * MIB));
        work(saved.back(), 10);
    }
    for (; !saved.empty(); saved.pop_back()) {
        work(saved.back());
        CHECK(cudaFree(saved.back()));
    }
}

static void longer_and_longer()
{
    for (int length : {20, 40, 60}) {
        Blocks states;
        for (int step = 0; step < length; step++) {
            states.push_back(allocate(MIB));
            work(states.back());
        }
        release(states);
    }
}

static void replay_buffer()
{
    std::mt19937 random(1);
    Blocks buffer;
    for (int step = 0; step < 400; step++) {
        buffer.push_back(allocate(MIB));
        work(buffer.back());
        if (buffer.size() > 280) {
            std::swap(buffer[random() % buffer.size()], buffer.back());
            CHECK(cudaFree(buffer.back()));
            buffer.pop_back();
        }
    }
    release(buffer);
}

static void small_cache()
{
    std::mt19937 random(2);
    Blocks cache(40);
    for (int request = 0; request < 500; request++) {
        void *&entry = cache[random() % cache.size()];
        entry = entry ? entry : allocate(2 * MIB);
        work(entry);
    }
    release(cache);
}

static void attention_cache()
{
    Blocks layers(8);
    for (size_t token = 1; token <= 100; token++) {
        for (void *&layer : layers) {
            void *longer = allocate(token * 256 * KIB);
            work(longer);
            CHECK(cudaFree(layer));
            layer = longer;
        }
    }
    release(layers);
}

static void copied_back()
{
    static char host[MIB];
    Blocks results;
    for (int tile = 0; tile < 40; tile++) {
        results.push_back(allocate(MIB));
        work(results.back(), 20);
    }
    for (void *result : results)
        CHECK(cudaMemcpy(host, result, MIB, cudaMemcpyDeviceToHost));
    release(results);
}

static void in_flight()
{
    Blocks chunks;
    std::vector<cudaStream_t> streams(8);
    for (cudaStream_t &stream : streams) {
        CHECK(cudaStreamCreate(&stream));
        chunks.push_back(allocate(16 * MIB));
        touch<<<1, 32, 0, stream>>>((int *)chunks.back());
    }
    for (size_t i = 0; i < streams.size(); i++) {
        int first;
        CHECK(cudaMemcpyAsync(&first, chunks[i], sizeof first, cudaMemcpyDeviceToHost, streams[i]));
        CHECK(cudaStreamSynchronize(streams[i]));
        CHECK(cudaStreamDestroy(streams[i]));
    }
    release(chunks);
}

/* Each kernel finds the tiles through a table on the device. */
static __global__ void touch_all(int **tiles, int count)
{
    for (int i = 0; i < count; i++)
        tiles[i][threadIdx.x] += 1;
}

static void table_of_pointers()
{
    Blocks tiles;
    int **table = (int **)allocate(KIB);
    for (int step = 0; step < 40; step++) {
        tiles.push_back(allocate(MIB));
        CHECK(cudaMemcpy(table + step, &tiles.back(), sizeof(void *), cudaMemcpyHostToDevice));
        touch_all<<<1, 32>>>(table, step + 1);
    }
    release(tiles);
    CHECK(cudaFree(table));
}

static void replayed_graphs()
{
    Blocks states;
    cudaStream_t stream;
    std::vector<cudaGraphExec_t> graphs(12);
    CHECK(cudaStreamCreate(&stream));
    for (cudaGraphExec_t &executable : graphs) {
        cudaGraph_t graph;
        states.push_back(allocate(2 * MIB));
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        touch<<<1, 32, 0, stream>>>((int *)states.back());
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph, 0));
        CHECK(cudaGraphDestroy(graph));
    }
    for (cudaGraphExec_t executable : graphs) {
        CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaStreamSynchronize(stream));
        CHECK(cudaGraphExecDestroy(executable));
    }
    CHECK(cudaStreamDestroy(stream));
    release(states);
}

static __global__ void fetch(cudaTextureObject_t texture, int *total)
{
    *total += tex1Dfetch<int>(texture, 0);
}

static void textures()
{
    Blocks images;
    int *total = (int *)allocate(KIB);
    std::vector<cudaTextureObject_t> views(12);
    for (cudaTextureObject_t &view : views) {
        images.push_back(allocate(2 * MIB));
        work(images.back());
        cudaResourceDesc resource = {cudaResourceTypeLinear};
        resource.res.linear = {images.back(), cudaCreateChannelDesc<int>(), 2 * MIB};
        cudaTextureDesc plain = {};
        CHECK(cudaCreateTextureObject(&view, &resource, &plain, nullptr));
    }
    for (cudaTextureObject_t view : views)
        fetch<<<1, 1>>>(view, total);
    CHECK(cudaDeviceSynchronize());
    for (cudaTextureObject_t view : views)
        CHECK(cudaDestroyTextureObject(view));
    release(images);
    CHECK(cudaFree(total));
}

static void *stage(size_t bytes)
{
    void *output = allocate(bytes);
    work(output, 10);
    return output;
}

static void pipeline()
{
    Blocks outputs;
    outputs.push_back(stage(8 * MIB));
    outputs.push_back(stage(8 * MIB));
    outputs.push_back(stage(16 * MIB));
    outputs.push_back(stage(16 * MIB));
    outputs.push_back(stage(32 * MIB));
    outputs.push_back(stage(32 * MIB));
    release(outputs);
}

static void second_phase()
{
    Blocks levels;
    work(nullptr, 1000);
    for (int level = 0; level < 10; level++) {
        levels.push_back(allocate(4 * MIB));
        work(levels.back());
    }
    for (void *level : levels)
        work(level, 100);
    release(levels);
}

static void bounded_by_threads()
{
    std::deque<void *> recent;
    for (int request = 0; request < 100; request++) {
        std::thread([&] {
            recent.push_back(allocate(2 * MIB));
            work(recent.back());
        }).join();
        if (recent.size() > 12) {
            CHECK(cudaFree(recent.front()));
            recent.pop_front();
        }
    }
    for (void *block : recent)
        CHECK(cudaFree(block));
}

static void steady_server()
{
    Blocks weights;
    void *table;
    CHECK(cudaMallocManaged(&table, 8 * MIB));
    for (int layer = 0; layer < 12; layer++) {
        weights.push_back(allocate(8 * MIB));
        usleep(100000); /* reading the layer from disk */
    }
    for (int request = 0; request < 2000; request++) {
        void *scratch = allocate(4 * MIB);
        work(table);
        usleep(10000);
        CHECK(cudaFree(scratch));
    }
}

int main(int, char **argv)
{
    return run(argv, {
        {"tape", tape}, {"longer-and-longer", longer_and_longer}, {"replay-buffer", replay_buffer},
        {"small-cache", small_cache}, {"attention-cache", attention_cache}, {"copied-back", copied_back},
        {"in-flight", in_flight}, {"pipeline", pipeline}, {"second-phase", second_phase},
        {"bounded-by-threads", bounded_by_threads}, {"steady-server", steady_server},
        {"table-of-pointers", table_of_pointers}, {"replayed-graphs", replayed_graphs}, {"textures", textures},
    });
}
