/* Holds 10 bytes from each of 65,536 stacks. */
#include "common.h"

#include "many_stacks.h"

int main(void)
{
    fan_out(KEEP(16));
    return puts("done") < 0;
}
