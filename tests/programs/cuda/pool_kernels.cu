// Two streams run kernels in one block of libmemwhy-pool, which they free with the work pending.
#include <memwhy/pool.h>

#include <cassert>

constexpr int COUNT = 1 << 22, ROUNDS = 100;

__global__ void fill(int *to, int value) { to[blockIdx.x * blockDim.x + threadIdx.x] = value; }
__global__ void add(const int *from, int *sum) { atomicAdd(sum, from[blockIdx.x * blockDim.x + threadIdx.x]); }

int main()
{
    memwhy_pool_options options = {};
    options.memory = MEMWHY_POOL_CUDA;
    options.limit = 24 << 20;
    memwhy_pool *pool = memwhy_pool_create(&options);
    int *sums = static_cast<int *>(memwhy_pool_alloc(pool, ROUNDS * sizeof(int)));
    assert(!cudaMemset(sums, 0, ROUNDS * sizeof(int)) && !cudaDeviceSynchronize());
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (int round = 0; round < ROUNDS; round++) {
        cudaStream_t stream = streams[round / 2 % 2];
        int *block = static_cast<int *>(memwhy_pool_alloc_on(pool, COUNT * sizeof(int), 0, stream));
        fill<<<COUNT / 256, 256, 0, stream>>>(block, round);
        add<<<COUNT / 256, 256, 0, stream>>>(block, sums + round);
        memwhy_pool_free(pool, block);
    }
    int results[ROUNDS];
    assert(!cudaDeviceSynchronize() && !cudaMemcpy(results, sums, sizeof results, cudaMemcpyDefault));
    for (int round = 0; round < ROUNDS; round++)
        assert(results[round] == round * COUNT);
    assert(memwhy_pool_trim(pool) >= COUNT * sizeof(int));
    memwhy_pool_destroy(pool);
}
