/* A hash index over an array that the caller keeps. It holds only hashes and positions; the
 * caller compares the candidates:
 *
 *     struct mw_hash_search search = mw_hash_search(&index, hash);
 *     for (uint32_t id; mw_hash_next(&search, &id);)
 *         if (same(items[id], wanted))
 *             return id;
 *     mw_hash_add(&index, hash, count++);
 */
#pragma once

#include "base/compiler.h"

struct mw_hash_slot {
    uint32_t hash;
    uint32_t id_plus_one;
};

/* Zeroed, it is empty. */
struct mw_hash {
    struct mw_hash_slot *slots;
    size_t mask;
    size_t count;
};

struct mw_hash_search {
    const struct mw_hash *index;
    uint32_t hash;
    size_t at;
};

void mw_hash_deinit(struct mw_hash *index);
void mw_hash_add(struct mw_hash *index, uint64_t hash, size_t id);

static inline struct mw_hash_search mw_hash_search(const struct mw_hash *index, uint64_t hash)
{
    return (struct mw_hash_search){index, (uint32_t)hash, (uint32_t)hash};
}

static inline bool mw_hash_next(struct mw_hash_search *search, uint32_t *ret)
{
    while (search->index->slots) {
        struct mw_hash_slot slot = search->index->slots[search->at++ & search->index->mask];
        if (!slot.id_plus_one)
            break;
        if (slot.hash == search->hash) {
            *ret = slot.id_plus_one - 1;
            return true;
        }
    }
    return false;
}
