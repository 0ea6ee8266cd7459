/* The one hook behind every function of a library's allocator. */
#pragma once

#include "probe/heap/library_heaps.h"

/* What the arguments of an allocator's function mean. They are numbered from 1, and 0 is none. */
struct mw_signature {
    uint8_t size;   /* none if it only frees */
    uint8_t count;  /* of items of that size */
    uint8_t old;    /* the block that it frees or resizes */
    uint8_t result; /* points to where the block goes, as in posix_memalign */
    bool may_throw;
};

enum { MW_MOST_ARGUMENTS = 5 };

struct mw_library_function {
    void *real;
    enum mw_library_heap heap;
    struct mw_signature signature;
    bool is_of_malloc; /* its allocator also serves malloc */
};

/* Calls the function with these arguments, records what it did, and returns its result. */
uintptr_t mw_library_call(const struct mw_library_function *function,
                          const uintptr_t arguments[static MW_MOST_ARGUMENTS],
                          struct mw_origin origin);
