#include "probe/attach/list_lock.h"

#include "base/glibc.h"
#include "probe/core/linker.h"
#include "probe/core/sys.h"

static pthread_mutex_t *list_lock; /* NULL if it has not been found */

/* It is believed only if it says that this thread holds it. */
static pthread_mutex_t *find_held_lock(void)
{
    char *state = mw_linker_next(MW_LOADER_STATE);
    const size_t offset = state && mw_sys_readable((uintptr_t)state + MW_LOADER_STATE_SEARCHED - 8)
                              ? mw_find_list_lock(state, MW_LOADER_STATE_SEARCHED)
                              : 0;
    pthread_mutex_t *lock = offset ? (void *)(state + offset) : NULL;
    return lock && lock->__data.__owner == mw_syscall(gettid) ? lock : NULL;
}

struct task {
    void (*run)(const void *);
    const void *context;
};

static int run_once(struct dl_phdr_info *info MW_UNUSED, size_t size MW_UNUSED, void *context)
{
    const struct task *task = context;
    /* Only the address is new: the mutex orders its own contents. */
    if (!list_lock)
        mw_publish(list_lock, find_held_lock());
    task->run(task->context);
    return true;
}

void mw_with_list_locked(void (*run)(const void *), const void *context)
{
    dl_iterate_phdr(run_once, &(struct task){run, context});
}

bool mw_with_list_locked_if_free(void (*run)(const void *))
{
    pthread_mutex_t *lock = mw_acquire(list_lock);
    if (lock && pthread_mutex_trylock(lock) != 0)
        return false;
    mw_with_list_locked(run, NULL);
    if (lock)
        pthread_mutex_unlock(lock);
    return true;
}
