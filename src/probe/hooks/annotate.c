/* What <memwhy/annotate.h> calls. */
#include <string.h>

#define MEMWHY_NO_ANNOTATIONS
#include <memwhy/annotate.h>

#include "probe/failure.h"
#include "probe/pools/pool.h"

#define PREFIX "pool:"

static struct mw_pool *pool_named(const char *name)
{
    const uint64_t key = mw_pool_key(PREFIX, mw_hash_bytes(name, strlen(name), 0));
    return mw_pool_find(key) ?: mw_pool_name(key, MW_POOL_ANNOTATED, PREFIX, name);
}

static void note(enum memwhy_event event, struct mw_pool *pool, struct mw_piece piece,
                 const char *label, const struct mw_origin *origin)
{
    switch (event) {
    case MEMWHY_REGION:
    case MEMWHY_SPAN:
        piece.kind = event == MEMWHY_SPAN ? MW_ENTRY_JOINING_REGION : MW_ENTRY_REGION;
        piece.extent = piece.size;
        mw_register_add(&pool->regions, pool, piece);
        break;
    case MEMWHY_REGION_RETURNED:
        piece.extent = mw_register_remove(&pool->regions, piece.address, MW_ANY_STAMP);
        mw_register_remove_range(&pool->blocks, piece.address, piece.extent, MW_ANY_STAMP);
        break;
    case MEMWHY_SPAN_RETURNED:
        mw_register_cut(&pool->regions, piece.address, piece.size);
        mw_register_remove_range(&pool->blocks, piece.address, piece.size, MW_ANY_STAMP);
        break;
    case MEMWHY_BLOCK:
        mw_pool_hand_out(pool, piece, origin);
        break;
    case MEMWHY_BLOCK_RETURNED:
        mw_pool_take_back(pool, piece.address, origin);
        break;
    case MEMWHY_LABEL:
        mw_register_label(&pool->blocks, piece.address, label ?: "");
        break;
    case MEMWHY_LIMIT:
        mw_poke(pool->ledger->fill.limit, piece.size);
        break;
    case MEMWHY_FAILURE:
        mw_failure_note_in_pool(&pool->domain, origin, piece.size, pool->ledger->fill);
        break;
    }
}

MW_EXPORT void memwhy_note(enum memwhy_event event, const char *name, const void *start,
                           size_t size, size_t taken, const char *label);

void memwhy_note(enum memwhy_event event, const char *name, const void *start, size_t size,
                 size_t taken, const char *label)
{
    enum mw_phase outer;
    if (!mw_hook_enter_nested(&outer))
        return;
    struct mw_pool *pool = pool_named(name ?: "");
    const struct mw_piece piece = {.address = (uintptr_t)start, .size = size, .extent = taken};
    if (pool)
        note(event, pool, piece, label, MW_ORIGIN);
    mw_hook_switch(outer);
}
