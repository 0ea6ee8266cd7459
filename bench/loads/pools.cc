// Runs a trace of requests on a pool allocator, and prints the nanoseconds that a step took: one
// free and one allocation, on each thread. It ends with status 1 if a request fails.
// Usage: pools memwhy|bfc|vma random|training THREADS LIMIT
#include <memwhy/pool.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "xla/tsl/framework/bfc_allocator.h"

#ifdef WITH_VMA
#define VMA_IMPLEMENTATION
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#include <vk_mem_alloc.h>
#endif

namespace
{

struct Ours {
    memwhy_pool *pool;
    explicit Ours(size_t limit)
    {
        memwhy_pool_options options = {};
        options.limit = limit;
        pool = memwhy_pool_create(&options);
    }
    void *allocate(size_t size)
    {
        return memwhy_pool_alloc(pool, size);
    }
    void release(void *block)
    {
        memwhy_pool_free(pool, block);
    }
};

struct Addresses : tsl::SubAllocator {
    Addresses() : SubAllocator({}, {})
    {
    }
    void *Alloc(size_t, size_t size, size_t *given) override
    {
        return mmap(nullptr, *given = size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    void Free(void *start, size_t size) override
    {
        munmap(start, size);
    }
    bool SupportsCoalescing() const override
    {
        return false;
    }
};

// In one region, which is its best case.
struct Bfc {
    tsl::BFCAllocator pool;
    explicit Bfc(size_t limit) : pool(std::make_unique<Addresses>(), limit, "bfc", {false, false})
    {
    }
    void *allocate(size_t size)
    {
        return pool.AllocateRaw(256, size);
    }
    void release(void *block)
    {
        pool.DeallocateRaw(block);
    }
};

#ifdef WITH_VMA
// A virtual block has no lock of its own.
struct Vma {
    VmaVirtualBlock pool;
    std::mutex lock;
    explicit Vma(size_t limit)
    {
        const VmaVirtualBlockCreateInfo options = {limit};
        vmaCreateVirtualBlock(&options, &pool);
    }
    void *allocate(size_t size)
    {
        const VmaVirtualAllocationCreateInfo request = {(size + 255) / 256 * 256, 256};
        VmaVirtualAllocation block;
        const std::lock_guard<std::mutex> guard(lock);
        return vmaVirtualAllocate(pool, &request, &block, nullptr) ? nullptr : block;
    }
    void release(void *block)
    {
        const std::lock_guard<std::mutex> guard(lock);
        vmaVirtualFree(pool, static_cast<VmaVirtualAllocation>(block));
    }
};
#endif

// Knuth's generator for MMIX.
uint64_t advance(uint64_t &state)
{
    return state = state * 6364136223846793005U + 1442695040888963407U;
}

template <class Pool> void *must_allocate(Pool &pool, size_t size)
{
    void *block = pool.allocate(size);
    if (!block)
        _exit(1);
    return block;
}

// Refills any of 4,096 slots. Each of the 14 doublings from 256 B to 4 MiB is as likely.
template <class Pool> size_t random_trace(Pool &pool, uint64_t state)
{
    constexpr size_t steps = 2000000;
    std::vector<void *> slots(4096);
    for (size_t step = 0; step < steps; step++) {
        const uint64_t bits = advance(state);
        const size_t least = size_t{256} << (bits >> 40) % 14;
        void *&slot = slots[bits >> 52];
        if (slot)
            pool.release(slot);
        slot = must_allocate(pool, least | (bits >> 16 & (least - 1)));
    }
    return steps;
}

// A transformer whose batches differ in length. The forward pass keeps activations, the backward
// pass trades them for gradients, the optimiser's state comes late, and each loss is kept a while.
template <class Pool> size_t training_trace(Pool &pool, uint64_t state)
{
    constexpr size_t layers = 24, width = 1024, batch = 8, heads = 16, iterations = 1000;
    size_t steps = 0;
    auto tensor = [&](size_t elements) { return steps++, must_allocate(pool, 2 * elements); };
    auto release_all = [&](std::vector<void *> &blocks, size_t kept = 0) {
        for (; blocks.size() > kept; blocks.pop_back())
            pool.release(blocks.back());
    };
    const size_t weights[] = {3 * width * width, width * width, 4 * width * width,
                              4 * width * width, width};
    for (size_t i = 0; i < layers * std::size(weights); i++)
        tensor(weights[i % std::size(weights)]);
    std::vector<void *> activations, gradients, losses;
    for (size_t iteration = 0; iteration < iterations; iteration++) {
        const size_t length = 64 + (advance(state) >> 40) % 449, tokens = batch * length;
        const size_t outputs[] = {3 * tokens * width, tokens * heads * length, tokens * width,
                                  4 * tokens * width, tokens};
        for (size_t i = 0; i < layers * std::size(outputs); i++) {
            void *scratch = tensor(outputs[i % std::size(outputs)]);
            activations.push_back(tensor(outputs[i % std::size(outputs)]));
            pool.release(scratch);
        }
        release_all(losses, iteration % 100 ? losses.size() : 0);
        losses.push_back(tensor(1));
        for (size_t i = activations.size(); i-- > 0;) {
            void *scratch = tensor(outputs[i % std::size(outputs)]);
            gradients.push_back(tensor(weights[i % std::size(weights)]));
            release_all(activations, i);
            pool.release(scratch);
        }
        for (size_t i = 0; !iteration && i < 2 * gradients.size(); i++)
            tensor(2 * weights[i / 2 % std::size(weights)]);
        release_all(gradients);
    }
    return steps;
}

template <class Pool> double measure(bool is_training, int thread_count, size_t limit)
{
    Pool &pool = *new Pool(limit);
    std::vector<size_t> steps(thread_count);
    std::vector<std::thread> threads;
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < thread_count; i++)
        threads.emplace_back([&, i] {
            steps[i] = is_training ? training_trace(pool, i + 1) : random_trace(pool, i + 1);
        });
    for (std::thread &thread : threads)
        thread.join();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
               .count() /
           steps[0];
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    const std::string name = argv[1];
    auto run = name == "bfc" ? measure<Bfc> : measure<Ours>;
#ifdef WITH_VMA
    run = name == "vma" ? measure<Vma> : run;
#endif
    printf("%.1f\n",
           run(argv[2] == std::string("training"), std::stoi(argv[3]), std::stoull(argv[4])));
}
