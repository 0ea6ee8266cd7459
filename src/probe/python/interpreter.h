/* The CPython in this process. It is noticed when a stack first passes through it, however it was
 * linked or loaded, and is known by its exported symbols. The probe only ever reads it. */
#pragma once

#include <pthread.h>

#include "ledger/layout.h"
#include "probe/core/linker.h"
#include "probe/python/thread_locals.h"
#include "python/frames.h"

struct mw_interpreter {
    /* Set once the interpreter has been seen on a stack; NULL again after any trouble. */
    const struct mw_python_layout *active;
    unsigned usual_minor;        /* its version if the layout is just as in the table; else 0 */
    const uintptr_t *finalizing; /* the thread that is shutting it down, or 0 */
    pthread_key_t key;           /* of each thread's state */
    uint32_t depths[2];          /* or of the thread-locals that may have it; see thread_locals.h */
    bool has_key;                /* one of those is known */
    uint32_t greenlet;           /* that module's id plus one, if its stack switches are unsafe */
    bool folds;                  /* its own native frames are left out */
};

extern struct mw_interpreter mw_interpreter;

/* These three are called under the modules lock. */
void mw_interpreter_consider(const struct mw_object *object, const char *path, uint32_t module);
void mw_interpreter_forget(const struct mw_object *object);
enum mw_frame_tag mw_interpreter_tag(const struct mw_object *object, uintptr_t address);

/* The calling thread's state as the interpreter has it. It needs `has_key`. Of two variables, one
 * is 0 while the thread is without the GIL. */
MW_INLINE uintptr_t mw_interpreter_own_thread(void)
{
    const uint32_t *depths = mw_interpreter.depths;
    return depths[0] ? *mw_thread_local(depths[0]) ?: *mw_thread_local(depths[1])
                     : (uintptr_t)pthread_getspecific(mw_interpreter.key);
}

/* The calling thread's state, checked with reads that cannot fault; 0 if it has none. */
uintptr_t mw_interpreter_find_thread(void);

static inline bool mw_interpreter_is_ending(void)
{
    return mw_acquire(mw_interpreter.active) && mw_peek(*mw_interpreter.finalizing);
}

bool mw_is_free_threaded_python(const struct link_map *object);

/* A free-threaded build refuses to start with the PYTHONMALLOC that --python-objects sets. */
void mw_interpreter_spare_free_threaded(void);
