/* What <memwhy/annotate.h> calls. */
#include <string.h>

#define MEMWHY_NO_ANNOTATIONS
#include <memwhy/annotate.h>

#include "probe/core/hook_table.h"
#include "probe/core/launch.h"
#include "probe/core/phases.h"
#include "probe/devices/entry_map.h"
#include "probe/start.h"

static const struct mw_pool_type annotated = {"pool:", MW_POOL_ANNOTATED};

static void note(enum memwhy_event event, const char *name, struct mw_new_entry entry,
                 const char *label, struct mw_origin origin)
{
    struct mw_pool *pool = mw_pool_named(&annotated, mw_hash_bytes(name, strlen(name), 0), name);
    if (!pool)
        return;
    switch (event) {
    case MEMWHY_REGION:
    case MEMWHY_SPAN:
        entry.kind = event == MEMWHY_SPAN ? MW_ENTRY_JOINING_REGION : MW_ENTRY_REGION;
        entry.extent = entry.size;
        mw_entry_map_add(&pool->regions, pool, entry);
        break;
    case MEMWHY_REGION_RETURNED:
        entry.extent = mw_entry_map_remove(&pool->regions, entry.address, MW_ANY_STAMP);
        mw_entry_map_remove_range(&pool->blocks, entry.address, entry.extent, MW_ANY_STAMP);
        break;
    case MEMWHY_SPAN_RETURNED:
        mw_entry_map_cut(&pool->regions, entry.address, entry.size);
        mw_entry_map_remove_range(&pool->blocks, entry.address, entry.size, MW_ANY_STAMP);
        break;
    case MEMWHY_BLOCK:
        mw_pool_hand_out(pool, entry, origin);
        break;
    case MEMWHY_BLOCK_RETURNED:
        mw_pool_take_back(pool, entry.address, origin);
        break;
    case MEMWHY_LABEL:
        mw_entry_map_label(&pool->blocks, entry.address, label ?: "");
        break;
    case MEMWHY_LIMIT:
        mw_poke(pool->ledger->fill.limit, entry.size);
        break;
    case MEMWHY_FAILURE:
        mw_pool_fail(pool, origin, entry.size, pool->ledger->fill);
        break;
    default:
        break;
    }
}

MW_EXPORT void memwhy_note(enum memwhy_event event, const char *name, const void *start,
                           size_t size, size_t taken, const char *label);

void memwhy_note(enum memwhy_event event, const char *name, const void *start, size_t size,
                 size_t taken, const char *label)
{
    enum mw_mode outer;
    if (!mw_hook_enter_nested(&outer))
        return;
    const struct mw_new_entry entry = {.address = (uintptr_t)start, .size = size, .extent = taken};
    if (event == MEMWHY_PHASE_BEGIN)
        mw_phase_begin(name ?: "", size); /* only the Python package gives a size */
    else if (event == MEMWHY_PHASE_END)
        mw_phase_end(name);
    else
        note(event, name ?: "", entry, label, MW_ORIGIN);
    mw_hook_switch(outer);
}

MW_HOOK_ROW(memwhy_note, "memwhy_note");

/* These two are for the Python package, which may be of another release: never change them. */
MW_EXPORT const char *memwhy_read_phase(const char *name, uint32_t index, int64_t *peak_ret,
                                        int64_t *bytes_ret);
MW_EXPORT const char *memwhy_ledger_folder(void);

const char *memwhy_read_phase(const char *name, uint32_t index, int64_t *peak_ret,
                              int64_t *bytes_ret)
{
    if (!mw_hook_enter())
        return NULL;
    const char *domain = mw_phase_read(name, index, peak_ret, bytes_ret);
    mw_hook_leave();
    return domain;
}

/* NULL unless the process is being recorded. */
const char *memwhy_ledger_folder(void)
{
    if (!mw_hook_enter())
        return NULL;
    mw_hook_leave();
    return mw_launch.ledgers;
}
