/* Calls through code made at run time: with a frame pointer, and with rubbish in its place. */
#include "common.h"

HOLDER(target, 617)

typedef void *(*thunk)(void *(*function)(void), long rubbish);

SITE static void call_generated(const char *code, size_t size, long rubbish)
{
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page + 64, code, size);
    __builtin___clear_cache(page, page + 4096);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
    KEEP(((thunk)(page + 64))(target, rubbish));
    munmap(page, 4096);
}

int main(void)
{
    call_generated(WITH_FRAME, sizeof WITH_FRAME, 0);
    call_generated(WITH_RUBBISH, sizeof WITH_RUBBISH, 0x7ffffffff000);
    return 0;
}
