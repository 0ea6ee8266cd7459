// 256 MiB of the program's own, inside an aligned reservation, as the JVM has. None is malloc's.
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main()
{
    char *r = mmap(0, 1L << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    char *p = (char *)(((uintptr_t)r + (64 << 20) - 1) & -(uintptr_t)(64 << 20));
    mmap(p, 256 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memset(p, 1, 256 << 20);
    sleep(1);
}
