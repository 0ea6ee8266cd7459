/* Can open no file by the time that it first allocates. */
#include "common.h"

#include <sys/resource.h>

HOLDER(target, 1234)

int main(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    return !target();
}
