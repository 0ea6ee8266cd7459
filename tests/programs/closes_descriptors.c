/* Closes every descriptor, reuses the numbers, and makes the ledger grow meanwhile. */
#include "common.h"

#include <fcntl.h>

#include "many_stacks.h"

HOLDER(target, 1234)

int main(void)
{
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    fan_out(KEEP(10));
    int ends[2];
    CHECK(chdir("/") == 0 && pipe2(ends, O_NONBLOCK) == 0 && ends[0] == 0 && ends[1] == 1);
    CHECK(write(1, "mine", 4) == 4);
    fan_out(KEEP(13));
    char text[8];
    CHECK(read(0, text, sizeof text) == 4 && dup(0) == 2 && dup(0) == 3);
    return !target();
}
