/* Keeps this many blocks in a table of chains, each of which also points to an earlier one at
 * random. Then it fails an allocation, which brings a look. Its parent, memwhy, is stopped until
 * then, so that the first look is of all the blocks. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { CHAIN_LENGTH = 4 };

struct item {
    struct item *next;
    struct item *other;
    char data[32];
};

struct item **table;

int main(int argc, char **argv)
{
    const size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    kill(getppid(), SIGSTOP);
    table = calloc(count / CHAIN_LENGTH + 1, sizeof(struct item *));
    unsigned long state = 1;
    for (size_t i = 0; table && i < count; i++) {
        struct item *item = calloc(1, sizeof *item);
        if (!item)
            abort();
        state = state * 6364136223846793005U + 1442695040888963407U;
        item->next = table[i / CHAIN_LENGTH];
        item->other = table[(state >> 33) % (i / CHAIN_LENGTH + 1)];
        table[i / CHAIN_LENGTH] = item;
    }
    kill(getppid(), SIGCONT);
    static void *volatile refused;
    refused = malloc((size_t)1 << 60);
    return refused != NULL;
}
