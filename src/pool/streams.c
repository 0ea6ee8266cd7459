/* Keeps a freed block from other streams until its own stream is done with it. Events are costly,
 * so a free only notes the number of the stream's next fence. That fence is recorded later, when
 * the pool needs the memory. Each stream has at most one fence pending. */
#include <stdlib.h>

#include "pool/internal.h"

struct mw_lane *mw_streams_lane(struct memwhy_pool *pool, void *stream)
{
    struct mw_lane *common = &pool->heap.common;
    if (!pool->backend.record)
        return common;
    struct mw_lane *lane = common->next;
    struct mw_lane *ended = NULL; /* all its work is done, so any stream may take it over */
    for (; lane && lane->stream != stream; lane = lane->next)
        ended = lane->has_ended ? lane : ended;
    if (!lane && !(lane = ended)) {
        if (!(lane = mw_owned_add(&pool->heap.owned, sizeof *lane)))
            return NULL;
        lane->next = common->next;
        common->next = lane;
    }
    lane->stream = stream;
    lane->has_ended = false;
    return lane;
}

struct mw_remarks *mw_remarks_of(struct mw_block *block)
{
    return block->remarks ?: (block->remarks = calloc(1, sizeof *block->remarks));
}

void mw_remarks_destroy(struct mw_remarks *remarks)
{
    for (struct mw_mark *mark = remarks ? remarks->marks : NULL, *next; mark; mark = next) {
        next = mark->next;
        free(mark);
    }
    free(remarks);
}

bool mw_streams_mark(struct mw_block *block, struct mw_lane *lane)
{
    struct mw_remarks *remarks = mw_remarks_of(block);
    if (!remarks)
        return false;
    struct mw_mark **link = &remarks->marks;
    while (*link && (*link)->lane != lane)
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link)))
        (*link)->lane = lane;
    return *link;
}

void mw_streams_free(struct memwhy_pool *pool, struct mw_block *block, struct mw_lane *lane)
{
    assert(block->remarks);
    bool is_shared = false;
    for (struct mw_mark *mark = block->remarks->marks; mark; mark = mark->next) {
        mark->fence = mark->lane->wanted = mark->lane->fences + 1;
        is_shared |= mark->lane != lane;
    }
    if (!is_shared) {
        mw_remarks_destroy(block->remarks);
        mw_heap_release(&pool->heap, block, lane);
        return;
    }
    mw_poke(block->state, MW_BLOCK_WAITING);
    block->next = pool->waiting;
    pool->waiting = block;
    pool->waiting_bytes += block->size;
}

/* The latest fence is done: moves the blocks that were freed before it to the common lane. */
static void pass_fence(struct mw_heap *heap, struct mw_lane *lane)
{
    assert(lane != &heap->common && !lane->event);
    lane->passed = lane->fences;
    for (struct mw_block *hole = mw_bins_from(&lane->bins, 0), *next; hole; hole = next) {
        next = mw_bins_after(&lane->bins, hole);
        if (hole->fence != (uint32_t)(lane->fences + 1)) {
            mw_bins_remove(&lane->bins, hole);
            mw_heap_release(heap, hole, &heap->common);
        }
    }
}

static void poll_event(struct memwhy_pool *pool, struct mw_lane *lane)
{
    void *context = pool->options.backend_context;
    if (!lane->event || !pool->backend.is_done(context, lane->event))
        return;
    pool->backend.forget(context, lane->event);
    lane->event = NULL;
    pass_fence(&pool->heap, lane);
}

bool mw_streams_advance(struct memwhy_pool *pool, struct mw_lane *lane)
{
    poll_event(pool, lane);
    if (lane->event || lane->wanted <= lane->passed)
        return true;
    if (lane->has_ended) {
        lane->fences++;
        pass_fence(&pool->heap, lane);
        return true;
    }
    if (!(lane->event = pool->backend.record(pool->options.backend_context, lane->stream)))
        return false;
    lane->fences++;
    poll_event(pool, lane);
    return true;
}

static bool is_awaited(const struct mw_block *block)
{
    const struct mw_mark *mark = block->remarks->marks;
    while (mark && mark->lane->passed >= mark->fence)
        mark = mark->next;
    return mark;
}

void mw_streams_settle(struct memwhy_pool *pool, const struct mw_lane *spared)
{
    for (struct mw_lane *lane = pool->heap.common.next; lane; lane = lane->next)
        if (lane != spared || pool->waiting)
            mw_streams_advance(pool, lane);
    for (struct mw_block **link = &pool->waiting, *block; (block = *link);) {
        if (is_awaited(block)) {
            link = &block->next;
            continue;
        }
        assert(mw_peek(block->state) == MW_BLOCK_WAITING && pool->waiting_bytes >= block->size);
        *link = block->next;
        pool->waiting_bytes -= block->size;
        mw_remarks_destroy(block->remarks);
        mw_heap_release(&pool->heap, block, &pool->heap.common);
    }
}

bool mw_streams_are_busy(const struct memwhy_pool *pool)
{
    const struct mw_lane *lane = pool->heap.common.next;
    while (lane && !lane->event)
        lane = lane->next;
    return lane;
}

void mw_streams_deinit(struct memwhy_pool *pool)
{
    for (const struct mw_lane *lane = pool->heap.common.next; lane; lane = lane->next)
        if (lane->event)
            pool->backend.forget(pool->options.backend_context, lane->event);
}
