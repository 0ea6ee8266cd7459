/* elfutils crashes when some of its allocations fail. So the command wraps malloc, and a failure
 * in any library ends it with one line, as a failure of our own does. Only a large request may
 * return NULL, since its size can come from a damaged file. */
#include <dlfcn.h>

#include "base/alloc.h"

#define LARGE (64 * MW_MIB)

static struct {
    bool is_asked;
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
} next;

/* No lock: the first call precedes any thread. An older dlsym calls calloc, and accepts NULL. */
static bool knows_next(void)
{
    if (!next.is_asked) {
        next.is_asked = true;
        next.malloc = dlsym(RTLD_NEXT, "malloc");
        next.calloc = dlsym(RTLD_NEXT, "calloc");
        next.realloc = dlsym(RTLD_NEXT, "realloc");
    }
    return next.realloc;
}

static void *granted(void *block, unsigned __int128 size)
{
    return size && size < LARGE ? mw_must_have(block) : block;
}

void *malloc(size_t size)
{
    return knows_next() ? granted(next.malloc(size), size) : NULL;
}

void *calloc(size_t count, size_t size)
{
    return knows_next() ? granted(next.calloc(count, size), (unsigned __int128)count * size) : NULL;
}

void *realloc(void *block, size_t size)
{
    return knows_next() ? granted(next.realloc(block, size), size) : NULL;
}
