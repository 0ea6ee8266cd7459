/* Allocates in one thread while another holds the loader lock and waits for it. */
#include "common.h"

#include <link.h>

HOLDER(target, 1234)

static void *allocate(void *unused)
{
    return KEEP(target());
}

static int with_lock_held(struct dl_phdr_info *info, size_t size, void *unused)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0 && pthread_join(thread, NULL) == 0);
    return 1;
}

int main(void)
{
    return dl_iterate_phdr(with_lock_held, NULL) != 1;
}
