/* Allocates and maps in a constructor that runs before that of the probe. */
#include "common.h"

HOLDER(target, 1234)

__attribute__((constructor)) static void early(void)
{
    CHECK(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    target();
}
