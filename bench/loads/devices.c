/* Usage: devices cuda|opencl|pool. Allocates and frees among 200 live blocks, eight calls deep, and
 * prints the nanoseconds that a call takes. CUDA is the tests' stand-in. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <memwhy/annotate.h>

enum { LIVE = 200, ROUNDS = 1000000, SIZE = 4096, DEPTH = 8 };

int cuDevicePrimaryCtxRetain(void **ret, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(void **ret, size_t size);
int cuMemFree_v2(void *block);

static void *blocks[LIVE];
static cl_context context;
static char region[LIVE][SIZE];

static __attribute__((noinline)) void renew(char kind, size_t at, int depth)
{
    if (depth) {
        renew(kind, at, depth - 1);
    } else if (kind == 'c') {
        cuMemFree_v2(blocks[at]);
        cuMemAlloc_v2(&blocks[at], SIZE);
    } else if (kind == 'o') {
        clReleaseMemObject(blocks[at]);
        blocks[at] = clCreateBuffer(context, 0, SIZE, NULL, NULL);
    } else {
        memwhy_note_block_returned("bench", region[at]);
        memwhy_note_block("bench", region[at], SIZE, SIZE);
    }
    __asm__ volatile(""); /* no tail calls */
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    const char kind = *argv[argc - 1];
    void *primary;
    cuDevicePrimaryCtxRetain(&primary, 0);
    cuCtxSetCurrent(primary);
    memwhy_note_region("bench", region, sizeof region);
    if (kind == 'o' && !(context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, 0, 0, 0)))
        return 1;
    const double start = now();
    for (size_t round = 0; round < ROUNDS; round++)
        renew(kind, round * 7 % LIVE, DEPTH);
    printf("%f\n", (now() - start) / ROUNDS / 2);
    return 0;
}
