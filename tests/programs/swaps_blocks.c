#include <stdlib.h>

void *swap_block(void *block)
{
    void *fresh = malloc(500);
    free(block);
    return fresh;
}
