/* Formats numbers for people. The text is a temporary that lasts to the end of the statement. */
#pragma once

#include "base/compiler.h"

struct mw_number {
    char text[40];
};

struct mw_number mw_bytes_number(uint64_t bytes);      /* 512 B, 39.1 KiB, 14.65 MiB */
struct mw_number mw_count_number(uint64_t count);      /* 13,377 */
struct mw_number mw_exact_number(uint64_t bytes);      /* 11,408 bytes, but 14.65 MiB */
struct mw_number mw_time_number(uint64_t nanoseconds); /* 3.2 ms, 1.25 s, 4 min 10 s */

#define mw_bytes(bytes) (mw_bytes_number(bytes).text)
#define mw_exact(bytes) (mw_exact_number(bytes).text)
#define mw_count(count) (mw_count_number(count).text)
#define mw_time(nanoseconds) (mw_time_number(nanoseconds).text)

static inline const char *mw_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static inline double mw_percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* 0 if no time has passed. */
static inline uint64_t mw_per_second(uint64_t amount, uint64_t nanoseconds)
{
    const double rate = nanoseconds ? (double)amount * 1e9 / (double)nanoseconds : 0;
    return (uint64_t)mw_min(rate, 0x1p63);
}
