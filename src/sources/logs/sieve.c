#include "sources/logs/sieve.h"

#include <assert.h>
#include <string.h>

enum { STRIDE = 4 };

static size_t bucket_of(const char *text)
{
    uint32_t word;
    memcpy(&word, text, sizeof word);
    return (size_t)(word * MW_GOLDEN >> (64 - MW_SIEVE_BITS));
}

void mw_sieve_add(struct mw_sieve *sieve, const char *sign, size_t lead)
{
    const size_t length = strlen(sign);
    assert(length >= 2 * STRIDE - 1);
    for (size_t offset = 0; offset < STRIDE; offset++) {
        uint16_t *bucket = &sieve->buckets[bucket_of(sign + offset)];
        mw_vec_push(&sieve->entries,
                    {sign, (uint16_t)length, (uint16_t)offset, *bucket, (uint16_t)lead});
        *bucket = (uint16_t)sieve->entries.count;
    }
}

size_t mw_sieve_find(const struct mw_sieve *sieve, const char *text, size_t size, size_t *lead_ret)
{
    for (size_t at = 0; at + STRIDE <= size; at += STRIDE) {
        for (size_t link = sieve->buckets[bucket_of(text + at)]; mw_unlikely(link);) {
            const struct mw_sieve_entry *entry = &sieve->entries.items[link - 1];
            if (at >= entry->offset && at - entry->offset + entry->length <= size &&
                memcmp(text + at - entry->offset, entry->sign, entry->length) == 0) {
                *lead_ret = entry->lead;
                return at - entry->offset;
            }
            link = entry->next;
        }
    }
    return size;
}

void mw_sieve_deinit(struct mw_sieve *sieve)
{
    mw_vec_deinit(&sieve->entries);
}
