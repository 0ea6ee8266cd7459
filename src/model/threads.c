#include "model/threads.h"

#include "base/text.h"

static const struct {
    const char *name;
    const char *object;
} waits[MW_WAIT_COUNT] = {
    [MW_WAIT_NONE] = {NULL, "nothing"},
    [MW_WAIT_MUTEX] = {"mutex", "a mutex"},
    [MW_WAIT_RWLOCK] = {"rwlock", "a read-write lock"},
    [MW_WAIT_MALLOC] = {"malloc-lock", "malloc's lock"},
    [MW_WAIT_LOADER] = {"loader-lock", "the loader's lock"},
    [MW_WAIT_STDIO] = {"stdio-lock", "a stdio stream's lock"},
    [MW_WAIT_ONCE] = {"once", "a one-time initialisation"},
    [MW_WAIT_PYTHON_MUTEX] = {"python-mutex", "a Python lock"},
    [MW_WAIT_GIL] = {"gil", "the GIL"},
    [MW_WAIT_DEVICE] = {"device", "work on a GPU"},
    [MW_WAIT_PEER] = {"peer", "other ranks"},
    [MW_WAIT_FILE_LOCK] = {"file-lock", "a lock on a file"},
    [MW_WAIT_OUTPUT] = {"output", "room to write"},
    [MW_WAIT_KERNEL] = {"kernel", "a disk, a driver or the kernel"},
    [MW_WAIT_JOIN] = {"join", "a thread to end"},
    [MW_WAIT_CONDITION] = {"condition", "a condition variable"},
    [MW_WAIT_SEMAPHORE] = {"semaphore", "a semaphore"},
    [MW_WAIT_PYTHON_LOCK] = {"python-lock", "a Python lock, queue or event"},
    [MW_WAIT_WORK] = {"barrier", "work or a barrier"},
    [MW_WAIT_FUTEX] = {"futex", "a wake-up"},
    [MW_WAIT_CHILD] = {"child", "a child process"},
    [MW_WAIT_INPUT] = {"input", "input"},
    [MW_WAIT_SLEEP] = {"sleep", "a timer or a signal"},
};

void mw_threads_destroy(struct mw_threads *threads)
{
    if (!threads)
        return;
    mw_vec_deinit(&threads->all);
    mw_vec_deinit(&threads->locks);
    mw_vec_deinit(&threads->cycles);
    free(threads);
}

const char *mw_wait_name(enum mw_wait wait)
{
    return waits[wait].name;
}

enum mw_wait mw_wait_named(const char *name)
{
    enum mw_wait wait = 0;
    while (wait < MW_WAIT_COUNT && !mw_equal(waits[wait].name, name))
        wait++;
    return wait < MW_WAIT_COUNT ? wait : MW_WAIT_FUTEX;
}

const char *mw_wait_object(enum mw_wait wait)
{
    return waits[wait].object;
}

const char *mw_thread_role_name(enum mw_thread_role role)
{
    static const char *const names[MW_THREAD_ROLE_COUNT] = {"deadlocked", "victim", "blocked",
                                                            "running", "idle"};
    return names[role];
}
