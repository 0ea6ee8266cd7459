/* Allocates at every level of a recursion 20,000 deep. */
#include "common.h"

HOLDER(target, 10)

SITE static void descend(int depth)
{
    target();
    if (depth > 1)
        descend(depth - 1);
    KEEP(0);
}

int main(void)
{
    descend(20000);
    return 0;
}
