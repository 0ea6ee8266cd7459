/* Every form of heap call, each from its own function and with its own size. */
#include "common.h"

#include <malloc.h>

#define FORM(name, call)                                                                           \
    SITE static void *name(void)                                                                   \
    {                                                                                              \
        void *block = NULL;                                                                        \
        call;                                                                                      \
        return KEEP(block);                                                                        \
    }

FORM(by_malloc, block = malloc(1001))
FORM(by_calloc, block = calloc(3, 334))
FORM(by_realloc, block = realloc(KEEP(malloc(7)), 1003))
FORM(by_reallocarray, block = reallocarray(NULL, 4, 251))
FORM(by_posix_memalign, CHECK(posix_memalign(&block, 256, 1005) == 0))
FORM(by_aligned_alloc, block = aligned_alloc(64, 1024))
FORM(by_memalign, block = memalign(4096, 1007))
FORM(by_valloc, block = valloc(1008))
FORM(by_strdup, block = strdup(KEEP(&"seventeen letters"[0])))
FORM(by_nothing, block = malloc(0))
FORM(by_large, block = malloc(3 * MIB + 1))
FORM(by_failed_realloc, block = malloc(1010); CHECK(!realloc(KEEP(block), KEEP(1L << 60))))

int main(void)
{
    void *blocks[] = {by_malloc(),         by_calloc(),        by_realloc(),  by_reallocarray(),
                      by_posix_memalign(), by_aligned_alloc(), by_memalign(), by_valloc(),
                      by_strdup(),         by_nothing(),       by_large(),    by_failed_realloc()};
    CHECK((uintptr_t)blocks[4] % 256 == 0 && (uintptr_t)blocks[6] % 4096 == 0);
    for (size_t i = 1; i < sizeof blocks / sizeof *blocks; i++)
        free(blocks[i]);
    return 0;
}
