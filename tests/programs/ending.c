/* Holds 5,000,000 bytes and then ends in the way that argv[1] names. */
#include "common.h"

HOLDER(held, 5000000)

int main(int argc, char **argv)
{
    memset(held(), 1, 5000000);
    if (strcmp(argv[1], "segv") == 0)
        *(volatile int *)KEEP(0L) = 1;
    if (strcmp(argv[1], "abort") == 0)
        abort();
    if (strcmp(argv[1], "kill") == 0)
        raise(SIGKILL);
    int recorded[2];
    CHECK(pipe(recorded) == 0);
    if (strcmp(argv[1], "daemon") == 0 && fork() == 0) { /* goes on until its input ends */
        held();
        CHECK(write(recorded[1], "", 1) == 1);
        CHECK(write(1, "ready\n", 6) == 6 && read(0, &argc, 1) >= 0);
        for (int i = 0; i < 100000; i++)
            free(KEEP(malloc(i)));
        CHECK(system("echo survived") == 0);
    } else if (strcmp(argv[1], "daemon") == 0) {
        CHECK(read(recorded[0], &argc, 1) == 1);
    }
    if (strcmp(argv[1], "wait") == 0)
        CHECK(write(1, "ready\n", 6) == 6 && read(0, &argc, 1) >= 0);
    _exit(7);
}
