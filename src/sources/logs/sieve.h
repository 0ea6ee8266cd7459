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
        uint16_t lead;
    })
    entries;
};

/* The sign is not copied. `lead` is how much of the text before it may belong to it. */
void mw_sieve_add(struct mw_sieve *sieve, const char *sign, size_t lead);

/* The position of a sign near the start, or `size` if there is none. */
size_t mw_sieve_find(const struct mw_sieve *sieve, const char *text, size_t size, size_t *lead_ret);

void mw_sieve_deinit(struct mw_sieve *sieve);
