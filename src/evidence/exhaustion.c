#include "evidence/exhaustion.h"

void mw_contents_deinit(struct mw_contents *contents)
{
    mw_vec_deinit(&contents->buffers);
    mw_vec_deinit(&contents->freers);
}

struct mw_oom *mw_oom_create(enum mw_supplier supplier)
{
    struct mw_oom *oom = mw_zalloc(1, sizeof *oom);
    oom->supplier = supplier;
    oom->times = 1;
    oom->requested_bytes = oom->in_use_bytes = oom->held_bytes = oom->limit_bytes = MW_UNKNOWN;
    oom->device_bytes = oom->largest_free_bytes = oom->device_free_bytes = MW_UNKNOWN;
    oom->process_bytes = oom->counted_bytes = oom->other_bytes = oom->planned_bytes = MW_UNKNOWN;
    return oom;
}

void mw_oom_destroy(struct mw_oom *oom)
{
    if (!oom)
        return;
    mw_vec_deinit(&oom->neighbours);
    mw_contents_deinit(&oom->contents);
    mw_vec_deinit(&oom->holders);
    mw_vec_deinit(&oom->map);
    mw_vec_deinit(&oom->sizes);
    mw_vec_deinit(&oom->plan);
    free(oom);
}

struct mw_kill *mw_kill_create(void)
{
    struct mw_kill *kill = mw_zalloc(1, sizeof *kill);
    kill->limit_bytes = kill->in_use_bytes = MW_UNKNOWN;
    kill->anonymous_bytes = kill->file_bytes = kill->shared_bytes = MW_UNKNOWN;
    return kill;
}

void mw_kill_destroy(struct mw_kill *kill)
{
    if (kill)
        mw_vec_deinit(&kill->tasks);
    free(kill);
}

uint64_t mw_kill_resident(const struct mw_kill *kill)
{
    const uint64_t parts[] = {kill->anonymous_bytes, kill->file_bytes, kill->shared_bytes};
    uint64_t sum = 0;
    for (size_t i = 0; i < mw_countof(parts); i++)
        sum += mw_known(parts[i]) ? parts[i] : 0;
    return sum;
}
