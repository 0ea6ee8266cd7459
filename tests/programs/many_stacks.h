/* Allocates 10 bytes from each of 2^depth stacks, which makes a ledger grow. */
#pragma once

SITE static void fan_out(int depth)
{
    if (depth == 0) {
        KEEP(malloc(10));
        return;
    }
    fan_out(depth - 1);
    fan_out(depth - 1); /* a second call site, and so a different stack */
    KEEP(depth);
}
