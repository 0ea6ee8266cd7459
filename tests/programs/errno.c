/* Prints errno and the results of calls that succeed and fail, and the free descriptors. */
#include "common.h"

#include <dlfcn.h>
#include <fcntl.h>

#define SHOW(call)                                                                                 \
    (errno = 1234, result = (long)(call), printf("%s: %d %d\n", #call, !result, errno))

int main(void)
{
    long result;
    void *block;
    SHOW(block = KEEP(malloc(10)));
    SHOW((free(block), 0));
    SHOW(KEEP(malloc(KEEP(SIZE_MAX / 2))));
    SHOW(KEEP(calloc(KEEP(SIZE_MAX / 2), 4)));
    SHOW(reallocarray(NULL, KEEP(SIZE_MAX / 2), 4));
    SHOW(KEEP(realloc(KEEP(malloc(1)), 0)));
    SHOW(posix_memalign(&block, 3, 8));
    SHOW(mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    SHOW(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    SHOW(munmap((void *)1, 1));
    SHOW(execl("/no/such/program", "x", NULL));
    SHOW(execlp("no-such-program", "x", NULL));
    SHOW(dlerror());
    printf("descriptor %d\n", open("/dev/null", O_RDONLY));
    fflush(stdout);
    return system("ls /proc/$PPID/task | wc -l; grep -E '^Sig(Blk|Ign|Cgt)' /proc/$PPID/status");
}
