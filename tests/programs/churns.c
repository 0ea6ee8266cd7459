/* For daemons.py. */
#include <stdlib.h>

void churn_for_ever(void)
{
    for (;;) {
        void *volatile block = malloc(100);
        free(block);
    }
}
