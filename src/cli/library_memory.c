/* elfutils crashes when some of its allocations fail. So in the command no library's do: they end
 * it as our own would. Only a large request may be refused, as its size can come from a bad file.
 */
#include <dlfcn.h>

#include "base/alloc.h"

#define LARGE (64 * MW_MIB)

static struct {
    bool is_asked;
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
} next;

/* The first call comes before any thread. An older dlsym calls calloc, and can do without. */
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
