/* Two queues run kernels in blocks of one small pool, which they free while the work is pending.
 * If a block went to the other queue too early, a sum comes out wrong. */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <assert.h>
#include <memwhy/pool.h>

enum { COUNT = 1 << 16, ROUNDS = 60 };

static const char *source =
    "kernel void fill(global int *to, int value) { to[get_global_id(0)] = value; }"
    "kernel void add(global int *from, global int *sum) { atomic_add(sum, from[get_global_id(0)]); "
    "}";

int main(void)
{
    cl_platform_id platform;
    cl_device_id device;
    assert(!clGetPlatformIDs(1, &platform, NULL));
    assert(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    assert(!clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel fill = clCreateKernel(program, "fill", NULL);
    cl_kernel add = clCreateKernel(program, "add", NULL);
    cl_command_queue queues[2];
    for (int i = 0; i < 2; i++)
        queues[i] = clCreateCommandQueueWithProperties(context, device, NULL, NULL);

    struct memwhy_pool_options options = {"svm", 1 << 20, .memory = MEMWHY_POOL_OPENCL};
    assert(!memwhy_pool_create(&options));
    options.backend_context = context;
    struct memwhy_pool *pool = memwhy_pool_create(&options);
    int *sums = memwhy_pool_alloc(pool, ROUNDS * sizeof(int));
    assert(
        !clEnqueueSVMMemFill(queues[0], sums, &(int){0}, 4, ROUNDS * sizeof(int), 0, NULL, NULL));
    clFinish(queues[0]);
    for (int round = 0; round < ROUNDS; round++) {
        cl_command_queue queue = queues[round / 2 % 2];
        int *block = memwhy_pool_alloc_on(pool, 3 * COUNT * sizeof(int), 0, queue);
        assert(block);
        clSetKernelArgSVMPointer(fill, 0, block);
        clSetKernelArg(fill, 1, sizeof round, &round);
        clSetKernelArgSVMPointer(add, 0, block);
        clSetKernelArgSVMPointer(add, 1, sums + round);
        assert(
            !clEnqueueNDRangeKernel(queue, fill, 1, NULL, &(size_t){COUNT}, NULL, 0, NULL, NULL));
        assert(!clEnqueueNDRangeKernel(queue, add, 1, NULL, &(size_t){COUNT}, NULL, 0, NULL, NULL));
        memwhy_pool_free(pool, block);
    }
    for (int i = 0; i < 2; i++)
        assert(memwhy_pool_end_stream(pool, queues[i]));
    assert(!clEnqueueSVMMap(queues[0], CL_TRUE, CL_MAP_READ, sums, ROUNDS * sizeof(int), 0, NULL,
                            NULL));
    for (int round = 0; round < ROUNDS; round++)
        assert(sums[round] == round * COUNT);
    memwhy_pool_destroy(pool);
    return 0;
}
