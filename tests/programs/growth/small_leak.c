// A small leak beside larger steady sites. Usage: small_leak SITES STEPS
#include <stdlib.h>
#include <unistd.h>
void *volatile sink;
#define S(n)                                                                                       \
    static void steady##n(void)                                                                    \
    {                                                                                              \
        sink = malloc(100 << 20);                                                                  \
    }
S(0)
S(1)
S(2)
S(3)
S(4)
S(5)
S(6)
S(7)
S(8)
S(9)
static void leak(void)
{
    sink = malloc(100000);
}
int main(int argc, char **argv)
{
    void (*f[])(void) = {steady0, steady1, steady2, steady3, steady4,
                         steady5, steady6, steady7, steady8, steady9};
    for (int i = 0; i < atoi(argv[1]); i++)
        f[i]();
    for (int i = 0; i < atoi(argv[2]); i++)
        leak();
}
