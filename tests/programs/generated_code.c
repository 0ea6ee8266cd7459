/* Calls through code made at run time: with a frame pointer, and with rubbish in its place. */
#include "common.h"

HOLDER(target, 617)

typedef void *(*thunk)(void *(*function)(void), long rubbish);

SITE static void call_generated(const char *code, size_t size, long rubbish)
{
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page + 64, code, size);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
    KEEP(((thunk)(page + 64))(target, rubbish));
    munmap(page, 4096);
}

int main(void)
{
    /* push rbp; mov rbp, rsp or rsi; call rdi; pop rbp; ret */
    call_generated("\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8, 0);
    call_generated("\x55\x48\x89\xf5\xff\xd7\x5d\xc3", 8, 0x7ffffffff000);
    return 0;
}
