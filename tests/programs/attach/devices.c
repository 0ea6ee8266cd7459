/* Looks the driver's functions up at its start, as a static CUDA runtime does, and uses them and a
 * pool of its own after a line of input. */
#include "../common.h"

#include <dlfcn.h>
#include <memwhy/annotate.h>

static int (*volatile allocate)(uint64_t *, size_t);
static char pool[1 << 16];

int main(int argc, char **argv)
{
    void *driver = dlopen(argv[1], RTLD_NOW), *context;
    allocate = dlsym(driver, "cuMemAlloc_v2");
    ((int (*)(unsigned))dlsym(driver, "cuInit"))(0);
    CHECK(((int (*)(void **, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0) == 0);
    ((int (*)(void *))dlsym(driver, "cuCtxSetCurrent"))(context);
    setlinebuf(stdout);
    puts("ready");
    getchar();
    CHECK(allocate(&(uint64_t){0}, 4 * MIB) == 0);
    memwhy_note_block("own", pool, 4096, 4096);
    puts("done");
    pause();
}
