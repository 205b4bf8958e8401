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
    CHECK(cudaDeviceSynchronize());
    for (cudaStream_t stream : streams)
        CHECK(cudaStreamDestroy(stream));
    release(chunks);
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
    work(nullptr, 1000);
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
    });
}
