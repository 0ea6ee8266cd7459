/* Tells quickly whether text holds any of some strings, so that most of a large log need never be
 * split into lines. It looks up four bytes at every fourth position, which cannot miss a string of
 * seven or more. */
#pragma once

#include "base/alloc.h"

enum { MW_SIEVE_BITS = 14 };

struct mw_sieve {
    uint16_t buckets[1 << MW_SIEVE_BITS]; /* an entry's position plus one */
    MW_VEC(struct mw_sieve_entry {
        const char *sign;
        uint16_t length;
        uint16_t offset;
        uint16_t next;
    })
    entries;
};

/* The sign is not copied. */
void mw_sieve_add(struct mw_sieve *sieve, const char *sign);
bool mw_sieve_finds(const struct mw_sieve *sieve, const char *text, size_t size);
void mw_sieve_deinit(struct mw_sieve *sieve);
