/* Preloaded, it holds a program at its end. */
#include <unistd.h>

void _exit(int status)
{
    write(STDOUT_FILENO, "ready\n", 6);
    for (;;)
        pause();
}

void exit(int status)
{
    _exit(status);
}
