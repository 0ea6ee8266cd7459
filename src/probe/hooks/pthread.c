/* glibc maps a thread's stack internally, so only this hook sees that mapping fail. */
#include <errno.h>
#include <pthread.h>

#include "probe/check/threads.h"
#include "probe/core/hook_table.h"
#include "probe/heap/mappings.h"
#include "probe/start.h"

MW_HOOK(pthread_create);

static size_t stack_size(const pthread_attr_t *attributes)
{
    const pthread_attr_t defaults = {0};
    size_t size = 0;
    pthread_attr_getstacksize(attributes ?: &defaults, &size);
    return size;
}

MW_INLINE bool has_own_stack(const pthread_attr_t *attributes)
{
    void *bottom = NULL;
    size_t size = 0;
    return attributes && pthread_attr_getstack(attributes, &bottom, &size) == 0 &&
           (uintptr_t)bottom + size;
}

MW_EXPORT int pthread_create(pthread_t *ret, const pthread_attr_t *attributes,
                             void *(*start)(void *), void *argument)
{
    mw_probe_init();
    const int original = errno;
    errno = 0;
    const int failure = real_pthread_create(ret, attributes, start, argument);
    if (failure == EAGAIN && errno == ENOMEM && mw_hook_enter()) {
        mw_mappings_note_failure(stack_size(attributes), MW_MAPPING_USABLE, MW_ORIGIN);
        mw_hook_leave();
    }
    if (MW_IS_CHECKING && !failure)
        mw_check_thread_started(ret, has_own_stack(attributes) ? 0 : stack_size(attributes));
    errno = errno ?: original;
    return failure;
}
