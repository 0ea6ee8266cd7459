/* Holds 10 bytes from each of 2^DEPTH stacks. */
#include "common.h"

#include "many_stacks.h"

#ifndef DEPTH
#define DEPTH 16
#endif

int main(void)
{
    fan_out(KEEP(DEPTH));
    return puts("done") < 0;
}
