/* Has no free file descriptor when it first allocates. */
#include "common.h"

#include <sys/resource.h>

HOLDER(target, 1234)

int main(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    return !target();
}
