/* Linked into a copy of the probe: after each heap call, compares the stack that the ledger holds
 * for the call's site with the one that libgcc's unwinder finds. Any difference ends the program.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <unwind.h>

#include "probe/core/linker.h"
#include "probe/heap/heap.h"
#include "probe/unwind/slow_walk.h"

__typeof__(mw_heap_record) __real_mw_heap_record, __wrap_mw_heap_record;
__typeof__(mw_table_append) __real_mw_table_append, __wrap_mw_table_append;
__typeof__(mw_slow_walk) __real_mw_slow_walk, __wrap_mw_slow_walk;

static const struct mw_table *tables[MW_SECTION_TALLY];
static uint64_t stacks_checked;
static uint64_t frames_checked;
static uint64_t slow_walks;

uint32_t __wrap_mw_slow_walk(struct mw_walker *walker, struct mw_origin origin)
{
    __atomic_fetch_add(&slow_walks, 1, __ATOMIC_RELAXED);
    return __real_mw_slow_walk(walker, origin);
}

bool __wrap_mw_table_append(struct mw_table *table, enum mw_section_tag tag, const void *record,
                            size_t size)
{
    mw_poke(tables[tag], table);
    return __real_mw_table_append(table, tag, record, size);
}

struct comparison {
    struct mw_origin origin;
    bool past_probe;
    uint32_t node;
    uint64_t depth;
};

static void differ(const struct comparison *comparison, uint64_t ours, uint64_t theirs)
{
    dprintf(STDERR_FILENO, "stacks differ at frame %" PRIu64 ": %#" PRIx64 " is not %#" PRIx64 "\n",
            comparison->depth, ours, theirs);
    _exit(98);
}

static _Unwind_Reason_Code compare_frame(struct _Unwind_Context *context, void *argument)
{
    struct comparison *comparison = argument;
    int is_exact;
    uintptr_t pc = _Unwind_GetIPInfo(context, &is_exact);
    comparison->past_probe |= _Unwind_GetCFA(context) == mw_origin_sp(comparison->origin);
    if (!comparison->past_probe || !pc)
        return _URC_NO_REASON;

    uintptr_t address = pc - !is_exact;
    struct mw_object object;
    const struct mw_ledger_node *node;
    const struct mw_ledger_frame *frame;
    for (;; comparison->node = node->caller) {
        node = mw_table_at(tables[MW_SECTION_NODES], comparison->node, sizeof *node);
        frame = mw_table_at(tables[MW_SECTION_FRAMES], node->frame, sizeof *frame);
        if (frame->tag != MW_FRAME_PYTHON)
            break;
    }
    if (node->frame == MW_FRAME_CUT && comparison->depth == MW_MAX_DEPTH) {
        comparison->node = 0;
        return _URC_END_OF_STACK;
    }
    if (!mw_linker_search(address, &object) || !comparison->node ||
        frame->address != address - object.link->l_addr)
        differ(comparison, frame->address, address - (object.link ? object.link->l_addr : 0));
    comparison->node = node->caller;
    comparison->depth++;
    return _URC_NO_REASON;
}

void __wrap_mw_heap_record(struct mw_heap_call call, void *block, size_t size)
{
    __real_mw_heap_record(call, block, size);
    uint64_t known = mw_index_get(&mw_site_index, call.key);
    uint32_t site = known ? (uint32_t)known - 1 : mw_site_of_caller(&mw_heap, call.origin);
    struct comparison comparison = {.origin = call.origin, .node = mw_life_at(site)->node};
    _Unwind_Backtrace(compare_frame, &comparison);
    if (comparison.node || !comparison.depth)
        differ(&comparison, comparison.node, 0);
    __atomic_fetch_add(&stacks_checked, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&frames_checked, comparison.depth, __ATOMIC_RELAXED);
}

__attribute__((destructor)) static void print_counts(void)
{
    dprintf(STDERR_FILENO, "checked %" PRIu64 " stacks, %" PRIu64 " frames, %" PRIu64 " slow\n",
            stacks_checked, frames_checked, slow_walks);
}
