#include "probe/check/quarantine.h"

#include "probe/check/state.h"
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/heap/blocks.h"

/* Threads spread over the queues, and each queue has these limits. */
enum { QUEUES = 8, MOST_BLOCKS = 1 << 15, MOST_BYTES = 8 << 20, LOOK_AHEAD = 8 };

static MW_PER_IMAGE struct queue {
    _Alignas(64) uint32_t lock;
    uint64_t added;
    uint64_t released; /* what has left is remembered until its entry is needed */
    uint64_t bytes;
    struct mw_known_block *blocks;
} queues[QUEUES];

static void check_poison(const struct mw_known_block *block)
{
    const char *start = (const char *)block->start;
    const size_t size = mw_poisoned_size(block->size);
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = size < MW_LEAST_SPARSE ? size : mw_piece_size(start, at, size);
        const size_t change = mw_first_change(start + at, piece, MW_POISON_WORD);
        if (mw_likely(change == piece) || mw_is_blank_page(start, at, piece))
            continue;
        /* A page that was left blank has changed where it is no longer so. */
        const size_t blank =
            change || piece < MW_SMALLEST_PAGE ? change : mw_first_change(start + at, piece, 0);
        mw_misuse_note(MW_STRAY_WRITE, NULL, MW_NO_SITE, block->start + at + blank % piece, 0,
                       block);
        return;
    }
}

static void release(uintptr_t start)
{
    mw_hook_switch(MW_IN_ALLOCATOR);
    mw_real.free((void *)start);
    mw_hook_switch(MW_IN_PROBE);
}

static bool has_room(const struct queue *queue, size_t size)
{
    return queue->added - queue->released < MOST_BLOCKS && queue->bytes + size <= MOST_BYTES;
}

static struct mw_known_block take_oldest(struct queue *queue)
{
    const struct mw_known_block *oldest = &queue->blocks[queue->released++ % MOST_BLOCKS];
    const struct mw_known_block *soon =
        &queue->blocks[(queue->released + LOOK_AHEAD) % MOST_BLOCKS];
    mw_prefetch_block(soon->start, soon->size);
    mw_blocks_prefetch(soon->start); /* the allocator will hand it out next */
    __builtin_prefetch(&queue->blocks[(queue->released + 2 * LOOK_AHEAD) % MOST_BLOCKS]);
    queue->bytes -= oldest->is_gone ? 0 : oldest->size;
    return *oldest;
}

void mw_quarantine_add(const struct mw_known_block *freed)
{
    struct mw_known_block block = *freed;
    struct queue *queue = &queues[(uintptr_t)&mw_local * MW_GOLDEN >> 32 & (QUEUES - 1)];
    if (!block.is_gone && block.size > MOST_BYTES / 2) {
        release(block.start);
        block.is_gone = true;
    }
    if (!block.is_gone)
        mw_fill_written((char *)block.start, MW_POISON, mw_poisoned_size(block.size));
    const size_t size = block.is_gone ? 0 : block.size;
    for (bool is_added = false; !is_added && mw_lock(&queue->lock, MW_LOCK_QUARANTINE);) {
        const struct mw_known_block oldest =
            has_room(queue, size) ? (struct mw_known_block){.is_gone = true} : take_oldest(queue);
        is_added = has_room(queue, size);
        if (is_added && (mw_likely(queue->blocks) ||
                         (queue->blocks = mw_memory_take(MOST_BLOCKS * sizeof block)))) {
            queue->blocks[queue->added++ % MOST_BLOCKS] = block;
            queue->bytes += size;
        }
        mw_unlock(&queue->lock);
        if (!oldest.is_gone) {
            check_poison(&oldest);
            release(oldest.start);
        }
    }
}

bool mw_quarantine_find(uintptr_t address, struct mw_known_block *ret)
{
    bool is_found = false;
    for (struct queue *queue = queues;
         queue < queues + QUEUES && mw_lock(&queue->lock, MW_LOCK_QUARANTINE); queue++) {
        for (uint64_t at = queue->added; at-- > queue->added - mw_min(queue->added, MOST_BLOCKS);) {
            const struct mw_known_block *block = &queue->blocks[at % MOST_BLOCKS];
            if (address - block->start >= mw_max(block->size, 1))
                continue;
            if (!is_found || ret->is_gone) {
                *ret = *block;
                ret->is_gone |= at < queue->released;
            }
            is_found = true;
            break;
        }
        mw_unlock(&queue->lock);
    }
    return is_found;
}

void mw_quarantine_review(void (*visit)(uintptr_t, size_t, void *), void *context)
{
    for (const struct queue *queue = queues; queue < queues + QUEUES; queue++) {
        for (uint64_t at = queue->released; at < queue->added; at++) {
            const struct mw_known_block *block = &queue->blocks[at % MOST_BLOCKS];
            if (!block->is_gone) {
                check_poison(block);
                visit(block->start, block->size, context);
            }
        }
    }
}
