/* A library whose one function allocates and frees for ever. daemons.py calls it. */
#include <stdlib.h>

void churn_for_ever(void)
{
    for (;;) {
        void *volatile block = malloc(100);
        free(block);
    }
}
