/* A peak that lasts for one call, after an almost equal one and before a long plateau. */
#include "common.h"

HOLDER(baseline, 2 * MIB)
HOLDER(earlier, 5 * MIB)
HOLDER(spike, 5 * MIB + 1)
HOLDER(plateau, 3 * MIB)

SITE static void *xmalloc(size_t size)
{
    return KEEP(malloc(size));
}

SITE static void *grab(size_t size)
{
    return KEEP(xmalloc(size));
}

SITE static void *through_wrappers(void)
{
    return KEEP(grab(MIB)); /* the line to blame */
}

int main(void)
{
    baseline();
    through_wrappers();
    free(earlier());
    usleep(50000);
    free(spike());
    plateau();
    usleep(200000);
    return 0;
}
