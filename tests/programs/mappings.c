/* Anonymous mappings that are cut, moved, replaced, reserved and committed. */
#include "common.h"

#include <fcntl.h>

#define RW (PROT_READ | PROT_WRITE)
#define MAPPER(name, size, protection, flags)                                                      \
    SITE static char *name(void *at)                                                               \
    {                                                                                              \
        return KEEP(mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0));     \
    }

MAPPER(holed, 10 * MIB, RW, 0)
MAPPER(odd_size, 5000, RW, 0)
MAPPER(before_growth, MIB, RW, 0)
MAPPER(overlaid, 4 * MIB, RW, 0)
MAPPER(overlay, MIB, RW, MAP_FIXED)
MAPPER(reserve, 8192 * MIB, PROT_NONE, MAP_NORESERVE)
MAPPER(unbacked, 1024 * MIB, RW, MAP_NORESERVE)

SITE static void grow(char *region)
{
    CHECK(mremap(region, MIB, 6 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}

SITE static void commit(char *region)
{
    CHECK(mprotect(region, 3 * MIB, RW) == 0);
}

int main(int argc, char **argv)
{
    char *region = holed(NULL);
    odd_size(NULL);
    grow(before_growth(NULL));
    overlay(overlaid(NULL) + MIB);
    char *reserved = reserve(NULL);
    commit(reserved + MIB);
    unbacked(NULL);
    CHECK(mmap(NULL, 64 * MIB, PROT_READ, MAP_PRIVATE, open(argv[0], O_RDONLY), 0) != MAP_FAILED);

    CHECK(munmap(region + 2 * MIB, 3 * MIB) == 0 && munmap(region + 9 * MIB, MIB) == 0);
    CHECK(munmap(region + 1, MIB) != 0);
    CHECK(mprotect(reserved + MIB, MIB, PROT_NONE) == 0);
    return 0;
}
