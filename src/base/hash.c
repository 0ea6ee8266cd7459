#include "base/hash.h"

#include <assert.h>

#include "base/alloc.h"

void mw_hash_deinit(struct mw_hash *index)
{
    free(index->slots);
    *index = (struct mw_hash){0};
}

static void place(struct mw_hash *index, struct mw_hash_slot slot)
{
    size_t at = slot.hash & index->mask;
    while (index->slots[at].id_plus_one)
        at = (at + 1) & index->mask;
    index->slots[at] = slot;
}

void mw_hash_add(struct mw_hash *index, uint64_t hash, size_t id)
{
    if (id >= UINT32_MAX)
        mw_out_of_memory();
    if (index->count >= index->mask / 3 * 2) {
        const struct mw_hash old = *index;
        index->mask = mw_max(old.mask * 2 + 1, 63);
        index->slots = mw_zalloc(index->mask + 1, sizeof *index->slots);
        for (size_t at = 0; old.slots && at <= old.mask; at++)
            if (old.slots[at].id_plus_one)
                place(index, old.slots[at]);
        free(old.slots);
    }
    place(index, (struct mw_hash_slot){(uint32_t)hash, (uint32_t)id + 1});
    index->count++;
    assert(index->count <= index->mask); /* a search ends only at an empty slot */
}
