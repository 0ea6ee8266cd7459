/* A preloaded layer over the driver, as GPU sharing tools have. It finds the driver by dlsym. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>

int cuMemAlloc_v2(void *ret, size_t size)
{
    int (*real)(void *, size_t) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
    fputs("layer\n", stderr);
    return real(ret, size);
}
