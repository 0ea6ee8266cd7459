/* A process's threads at one moment. */
#pragma once

#include "model/stacks.h"

/* catalog/waits.c says more about each. */
enum mw_wait {
    MW_WAIT_NONE,
    MW_WAIT_MUTEX,
    MW_WAIT_RWLOCK,
    MW_WAIT_MALLOC,
    MW_WAIT_LOADER,
    MW_WAIT_STDIO,
    MW_WAIT_ONCE,
    MW_WAIT_PYTHON_MUTEX,
    MW_WAIT_GIL,
    MW_WAIT_DEVICE,
    MW_WAIT_PEER,
    MW_WAIT_FILE_LOCK,
    MW_WAIT_OUTPUT,
    MW_WAIT_KERNEL,
    MW_WAIT_JOIN,
    MW_WAIT_CONDITION,
    MW_WAIT_SEMAPHORE,
    MW_WAIT_PYTHON_LOCK,
    MW_WAIT_WORK,
    MW_WAIT_FUTEX,
    MW_WAIT_CHILD,
    MW_WAIT_INPUT,
    MW_WAIT_SLEEP,
    MW_WAIT_COUNT,
};

/* What a thread did between several looks. The numbers of this enum and the next are stored in
 * recordings: add at the end. */
enum mw_motion {
    MW_STILL,
    MW_WAKES, /* but every look finds it in the same wait */
    MW_MOVES, /* it runs, or the lock that it wants changes hands */
    MW_MOTION_COUNT,
};

/* The owner is the thread whose id is written in the lock. */
enum mw_owner {
    MW_OWNER_UNKNOWN,
    MW_OWNER_ALIVE,
    MW_OWNER_ENDED,
    MW_OWNER_IN_PARENT, /* it held the lock at the fork */
    MW_OWNER_COUNT
};

/* What the kernel and the lock's own memory show of a thread. */
struct mw_sighting {
    enum mw_wait wait; /* MW_WAIT_FUTEX if only the stack can tell more */
    char state;        /* as in ps */
    enum mw_motion motion;
    enum mw_owner owner;
    uint32_t owner_tid;
    uint32_t readers;
    bool is_shared;     /* with other processes */
    uint64_t time_left; /* 0 if it waits for ever */
    const char *object; /* a file, or a function of the kernel's */
};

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
    struct mw_sighting sighting;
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
    bool has_sightings;
    bool is_live;        /* the process was running, and not dead as in a core dump */
    uint64_t watch_time; /* from the first look to the last */
    uint64_t pause_time; /* the longest that memwhy stopped a thread */
    uint64_t time;       /* of the look; 0 if the start of the run is not known */
};

static inline void mw_threads_destroy(struct mw_threads *threads) /* NULL is fine */
{
    if (!threads)
        return;
    mw_vec_deinit(&threads->all);
    mw_vec_deinit(&threads->locks);
    free(threads);
}

static inline bool mw_is_stopped(const struct mw_thread *thread)
{
    return thread->sighting.state == 'T' || thread->sighting.state == 't';
}

/* Only the names and states are known, for want of permission. */
static inline bool mw_is_unread(const struct mw_threads *threads)
{
    return threads->is_live && !threads->complete;
}

/* The number by which people will know it. */
static inline uint32_t mw_thread_label(const struct mw_thread *thread)
{
    return thread->number ?: thread->tid ?: 1;
}

/* The kernel's counters of some processes, and of their children that have ended. */
struct mw_activity {
    uint64_t processor_time;
    uint64_t traffic; /* reading and writing */
    uint64_t page_faults;
};
