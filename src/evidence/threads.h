/* A process's threads at one moment. */
#pragma once

#include "evidence/stacks.h"

enum mw_wait {
    MW_WAIT_NONE,
    /* For something that one thread holds. */
    MW_WAIT_MUTEX,
    MW_WAIT_RWLOCK,
    MW_WAIT_MALLOC,
    MW_WAIT_LOADER,
    MW_WAIT_STDIO,
    MW_WAIT_ONCE,
    MW_WAIT_GIL,
    /* For work outside the process. */
    MW_WAIT_DEVICE,
    MW_WAIT_PEER,
    MW_WAIT_FILE_LOCK,
    MW_WAIT_OUTPUT,
    /* For another thread to act. From here on, a thread counts as idle. */
    MW_WAIT_JOIN,
    MW_WAIT_CONDITION,
    MW_WAIT_SEMAPHORE,
    MW_WAIT_PYTHON_LOCK,
    MW_WAIT_WORK,
    MW_WAIT_FUTEX,
    /* For the world. */
    MW_WAIT_CHILD,
    MW_WAIT_INPUT,
    MW_WAIT_SLEEP,
    MW_WAIT_COUNT,
};

/* In the order in which a report lists them. */
enum mw_thread_role { MW_IN_CYCLE, MW_VICTIM, MW_BLOCKED, MW_BUSY, MW_IDLE, MW_THREAD_ROLE_COUNT };

/* What is not known is 0 or NULL. */
struct mw_thread {
    uint32_t number; /* the debugger's */
    uint32_t tid;
    uint64_t handle; /* its pthread_t */
    const char *name;
    mw_stack stack;
    uint64_t lock_address; /* of what it sleeps on */
    const char *lock_name;
    uint64_t joined; /* the handle or the tid of a thread that it may be joining */

    /* The diagnosis. */
    enum mw_wait wait;
    mw_frame_id caller; /* the innermost frame that is not part of the waiting */
    const struct mw_thread *holder;
    bool holder_is_inferred;
    enum mw_thread_role role;
};

struct mw_lock {
    const char *name;
    uint64_t address;
    uint32_t owner_tid;
    bool contended;
};

struct mw_threads {
    MW_VEC(struct mw_thread) all;
    MW_VEC(struct mw_lock) locks; /* those whose owner is known */
    bool complete;                /* no thread seems to be missing */

    /* The diagnosis: one member of each cycle, from which the holders lead round it. */
    MW_VEC(const struct mw_thread *) cycles;
};

void mw_threads_destroy(struct mw_threads *threads); /* NULL is fine */

static inline bool mw_waits_for_lock(const struct mw_thread *thread)
{
    return thread->wait >= MW_WAIT_MUTEX && thread->wait <= MW_WAIT_GIL;
}

const char *mw_wait_name(enum mw_wait wait);   /* "gil" */
const char *mw_wait_object(enum mw_wait wait); /* "the GIL" */
const char *mw_thread_role_name(enum mw_thread_role role);

/* The number by which people will know it. */
static inline uint32_t mw_thread_label(const struct mw_thread *thread)
{
    return thread->number ?: thread->tid ?: 1;
}
