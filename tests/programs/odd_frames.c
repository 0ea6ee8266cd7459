/* Frames that are hard to unwind: resized, realigned, huge, or based on another register. */
#include "common.h"

#include <alloca.h>

HOLDER(passing, 99)

static void descend(unsigned path, int depth);

SITE static void with_alloca(unsigned path, int depth)
{
    KEEP(alloca(16 * (path % 7)));
    descend(path / 7, depth);
    KEEP(0);
}

SITE static void realigned(unsigned path, int depth)
{
    _Alignas(128) char aligned[128];
    char varying[path % 50 + 1];
    KEEP(&aligned[0]), KEEP(&varying[0]);
    descend(path / 3, depth);
    KEEP(0);
}

SITE static void huge(unsigned path, int depth)
{
    char buffer[70000];
    KEEP(&buffer[0]);
    descend(path, depth);
    KEEP(0);
}

SITE static void plain(unsigned path, int depth)
{
    descend(path, depth);
    KEEP(0);
}

void by_register(unsigned path, int depth, void (*next)(unsigned, int));
__asm__(".type by_register, @function\n"
        "by_register: .cfi_startproc\n" REALIGNED_CALL ".cfi_endproc\n"
        ".size by_register, .-by_register");

SITE static void descend(unsigned path, int depth)
{
    if (depth == 0 || path % 11 == 0)
        free(passing());
    else if (path % 64 == 1)
        by_register(path / 5, depth - 1, descend);
    else
        (path % 32 == 2   ? realigned
         : path % 16 == 3 ? huge
         : path % 2       ? with_alloca
                          : plain)(path / 2, depth - 1);
    KEEP(0);
}

int main(void)
{
    unsigned paths[5], seed = 1;
    /* A few call paths take turns, so that the unwinder often meets a stack that it has cached. */
    for (int i = 0; i < 60000; i++) {
        if (i < 5 || i % 97 == 0)
            paths[i % 5] = rand_r(&seed);
        descend(paths[i % 5], 1 + i % 5);
    }
    return 0;
}
