/* Short names for the compiler's extensions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define mw_likely(condition) __builtin_expect(!!(condition), 1)
#define mw_unlikely(condition) __builtin_expect(!!(condition), 0)

#define MW_INLINE static inline __attribute__((always_inline))
#define MW_NOINLINE __attribute__((noinline))
#define MW_UNUSED __attribute__((unused))
#define MW_MUST_CHECK __attribute__((warn_unused_result))
#define MW_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

#define mw_countof(array) (sizeof(array) / sizeof((array)[0]))
#define mw_min(a, b) ((a) < (b) ? (a) : (b))
#define mw_max(a, b) ((a) > (b) ? (a) : (b))
/* Negative, zero or positive, as qsort wants it. */
#define mw_compare(a, b) (((a) > (b)) - ((a) < (b)))

/* For memory that another thread, or another process, reads or writes at the same time.
 *
 * Peek and poke order nothing, and neither does a relaxed addition. They are for a value that means
 * the same whatever else the reader has seen: a counter, a flag that only sends the reader to a
 * lock, or the address of code. A value that leads to other memory is published after that memory
 * is written, and acquired before it is read. A lock does both. So does the program, when it hands
 * a block to another thread, and so does the kernel, when it stops or ends one. A signal fence
 * orders a thread's own writes for its handlers, and for what it leaves if it is killed. */
#define mw_peek(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define mw_poke(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELAXED)
#define mw_acquire(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define mw_publish(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)

/* Stores `value` if `place` equals `expected`; otherwise loads `place` into `expected`. */
#define mw_compare_swap(place, expected, value)                                                    \
    __atomic_compare_exchange_n(&(place), &(expected), value, false, __ATOMIC_ACQ_REL,             \
                                __ATOMIC_ACQUIRE)

#define MW_BIT(number) (UINT64_C(1) << (number))

#define MW_KIB (UINT64_C(1) << 10)
#define MW_MIB (UINT64_C(1) << 20)
#define MW_GIB (UINT64_C(1) << 30)
#define MW_MICROSECOND UINT64_C(1000)
#define MW_MILLISECOND UINT64_C(1000000)
#define MW_SECOND UINT64_C(1000000000)

/* 2^64 over the golden ratio: the top bits of a product with it are well spread. */
#define MW_GOLDEN UINT64_C(0x9e3779b97f4a7c15)

/* `alignment` is a power of two. */
static inline uint64_t mw_round_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* A bijection in which every bit of the result depends on all of `value`. */
static inline uint64_t mw_mix(uint64_t value)
{
    value = (value ^ value >> 32) * MW_GOLDEN;
    value = (value ^ value >> 29) * MW_GOLDEN;
    return value ^ value >> 32;
}

static inline uint64_t mw_hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        __builtin_memcpy(&word, (const uint8_t *)bytes + at, sizeof word);
        seed = ((seed << 29 | seed >> 35) + word + 1) * MW_GOLDEN;
    }
    for (; at < size; at++)
        seed = ((seed << 29 | seed >> 35) + ((const uint8_t *)bytes)[at] + 1) * MW_GOLDEN;
    return mw_mix(seed);
}
