/* For a real GPU: the runtime API, linked statically as nvcc does by default. */
#include <cstdio>

static __attribute__((noinline)) int fill()
{
    void *block;
    cudaError_t error;
    while ((error = cudaMalloc(&block, 1 << 30)) == cudaSuccess) /* the hoard */
        ;
    puts(cudaGetErrorName(error));
    return 3;
}

int main()
{
    void *block;
    cudaMallocManaged(&block, 1000001);
    cudaMallocAsync(&block, 1000002, cudaStreamPerThread);
    cudaMallocHost(&block, 1000003);
    return fill();
}
