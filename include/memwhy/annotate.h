/* Calls that tell memwhy about your program's phases, and about your own pool allocator, which it
 * reports as the domain "pool:NAME".
 *
 * There is nothing to link. Without memwhy each call is a load and a branch, and with
 * MEMWHY_NO_ANNOTATIONS defined it compiles to nothing. Any thread may call them, under any lock.
 * They never touch the memory, which may be a device's, and they keep no pointer to a string.
 *
 * A pool is identified by its name, of up to 58 bytes. Note that memory was returned before any
 * thread can hand it out again. */
#ifndef MEMWHY_ANNOTATE_H
#define MEMWHY_ANNOTATE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These numbers are compiled into programs, and never change. */
enum memwhy_event {
    MEMWHY_REGION = 1,
    MEMWHY_REGION_RETURNED,
    MEMWHY_BLOCK,
    MEMWHY_BLOCK_RETURNED,
    MEMWHY_LABEL,
    MEMWHY_LIMIT,
    MEMWHY_FAILURE,
    MEMWHY_SPAN,
    MEMWHY_SPAN_RETURNED,
    MEMWHY_PHASE_BEGIN,
    MEMWHY_PHASE_END
};

typedef void memwhy_listener(enum memwhy_event event, const char *pool, const void *start,
                             size_t size, size_t taken, const char *label);

#if defined(__GNUC__) && defined(__ELF__) && !defined(MEMWHY_NO_ANNOTATIONS)
#define MEMWHY_INLINE static __inline__ __attribute__((always_inline))

/* memwhy's preloaded library defines it. */
__attribute__((weak, visibility("default"))) memwhy_listener memwhy_note;

MEMWHY_INLINE memwhy_listener *memwhy_find_listener(void)
{
#if defined(__x86_64__) && defined(__LP64__) && !defined(__PIC__)
    /* Go through the GOT, or the linker would resolve the weak symbol to NULL once and for all. */
    memwhy_listener *listener;
    __asm__(".weak memwhy_note\n"
            "mov {memwhy_note@GOTPCREL(%%rip), %0|%0, [rip + memwhy_note@GOTPCREL]}"
            : "=r"(listener));
    return listener;
#elif defined(__aarch64__) && defined(__LP64__) && !defined(__PIC__)
    memwhy_listener *listener;
    __asm__(".weak memwhy_note\n"
            "adrp %0, :got:memwhy_note\n"
            "ldr %0, [%0, :got_lo12:memwhy_note]"
            : "=r"(listener));
    return listener;
#else
    return memwhy_note;
#endif
}
#else
#define MEMWHY_INLINE static inline

MEMWHY_INLINE memwhy_listener *memwhy_find_listener(void)
{
    return NULL;
}
#endif

#define MEMWHY_NOTE(event, pool, start, size, taken, label)                                        \
    memwhy_listener *listener = memwhy_find_listener();                                            \
    if (listener)                                                                                  \
    listener(event, pool, start, size, taken, label)

/* Starts a phase, such as "load" or "eval". Phases may nest, and may run many times. The first 255
 * bytes of the name are shown. */
MEMWHY_INLINE void memwhy_phase_begin(const char *name)
{
    MEMWHY_NOTE(MEMWHY_PHASE_BEGIN, name, name, 0, 0, "");
}

/* Ends the latest phase of that name, or with NULL the innermost that this thread has begun. */
MEMWHY_INLINE void memwhy_phase_end(const char *name)
{
    MEMWHY_NOTE(MEMWHY_PHASE_END, name, name, 0, 0, "");
}

/* The pool has gained `size` bytes to hand out. A hole never spans two regions. */
MEMWHY_INLINE void memwhy_note_region(const char *pool, const void *start, size_t size)
{
    MEMWHY_NOTE(MEMWHY_REGION, pool, start, size, 0, "");
}

/* The pool gives that region up, with any blocks that are still in it. */
MEMWHY_INLINE void memwhy_note_region_returned(const char *pool, const void *start)
{
    MEMWHY_NOTE(MEMWHY_REGION_RETURNED, pool, start, 0, 0, "");
}

/* The same for a pool that grows in place. Adjacent spans merge, and any part may be returned. */
MEMWHY_INLINE void memwhy_note_span(const char *pool, const void *start, size_t size)
{
    MEMWHY_NOTE(MEMWHY_SPAN, pool, start, size, 0, "");
}

MEMWHY_INLINE void memwhy_note_span_returned(const char *pool, const void *start, size_t size)
{
    MEMWHY_NOTE(MEMWHY_SPAN_RETURNED, pool, start, size, 0, "");
}

/* The pool has handed out a block: `size` bytes were requested, and it takes up `taken`. */
MEMWHY_INLINE void memwhy_note_block(const char *pool, const void *start, size_t size, size_t taken)
{
    MEMWHY_NOTE(MEMWHY_BLOCK, pool, start, size, taken, "");
}

MEMWHY_INLINE void memwhy_note_block_returned(const char *pool, const void *start)
{
    MEMWHY_NOTE(MEMWHY_BLOCK_RETURNED, pool, start, 0, 0, "");
}

/* What a live block is for, such as "f32[1024,384]". The first 63 bytes are kept. */
MEMWHY_INLINE void memwhy_note_label(const char *pool, const void *start, const char *label)
{
    MEMWHY_NOTE(MEMWHY_LABEL, pool, start, 0, 0, label);
}

/* The most that the pool may hold. */
MEMWHY_INLINE void memwhy_note_limit(const char *pool, size_t size)
{
    MEMWHY_NOTE(MEMWHY_LIMIT, pool, pool, size, 0, "");
}

/* The pool has refused a request for `size` bytes. */
MEMWHY_INLINE void memwhy_note_failure(const char *pool, size_t size)
{
    MEMWHY_NOTE(MEMWHY_FAILURE, pool, pool, size, 0, "");
}

#undef MEMWHY_INLINE
#undef MEMWHY_NOTE

#ifdef __cplusplus
}
#endif

#endif
