/* Allocates for the first time on the smallest stack that a thread can have, partly used. */
#include "common.h"

#include <limits.h>

HOLDER(target, 1234)

static void *work(void *unused)
{
    char used[6 << 10];
    KEEP(&used[0]);
    return KEEP(target());
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, work, NULL) == 0);
    return pthread_join(thread, NULL);
}
