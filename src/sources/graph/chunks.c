#include "sources/graph/chunks.h"

#include "base/glibc.h"
#include "base/text.h"

enum { HEADER = 16, SMALLEST_CHUNK = 32, PREVIOUS_IS_IN_USE = 1, FLAGS = 7 };

/* The first heap of an arena begins with the arena itself, whose size depends on glibc's version.
 */
enum { FURTHEST_FIRST_CHUNK = 4096, PROVING_CHUNKS = 4 };

/* How much unknown memory is searched for chunks that have a mapping each. */
enum { MOST_PAGES_SEARCHED = 1 << 16 };

static uint64_t size_at(struct mw_target *target, uint64_t chunk, uint64_t end)
{
    const uint64_t size = mw_target_u64(target, chunk + MW_WORD) & ~(uint64_t)FLAGS;
    return chunk < end && size >= SMALLEST_CHUNK && size % HEADER == 0 && size <= end - chunk ? size
                                                                                              : 0;
}

static bool starts_chain(struct mw_target *target, uint64_t chunk, uint64_t end)
{
    if ((mw_target_u64(target, chunk + MW_WORD) & (PREVIOUS_IS_IN_USE | MW_IS_MMAPPED)) !=
        PREVIOUS_IS_IN_USE)
        return false;
    for (int count = 0; count < PROVING_CHUNKS && chunk != end; count++) {
        const uint64_t size = size_at(target, chunk, end);
        if (!size)
            return false;
        chunk += size;
    }
    return true;
}

/* The last chunk is the heap's free top. A block may use the first word of the next chunk. */
static void walk_heap(struct mw_scan *scan, uint64_t start, uint64_t end, mw_nodes *ret)
{
    uint64_t chunk = mw_round_up(start, HEADER);
    while (chunk < start + FURTHEST_FIRST_CHUNK && !starts_chain(scan->target, chunk, end))
        chunk += HEADER;
    for (uint64_t size; (size = size_at(scan->target, chunk, end)) && chunk + size < end &&
                        ret->count <= scan->most_nodes;
         chunk += size)
        if (mw_target_u64(scan->target, chunk + size + MW_WORD) & PREVIOUS_IS_IN_USE)
            mw_nodes_add(ret, MW_NODE_CHUNK, chunk + HEADER, size - MW_WORD, 0);
}

/* Returns its size, or 0. An aligned block has a second header, which says how far it was moved. */
static uint64_t add_mapped_chunk(struct mw_target *target, uint64_t chunk, uint64_t end,
                                 mw_nodes *ret)
{
    const uint64_t size = size_at(target, chunk, end);
    if (!size || size % MW_PAGE_SIZE || mw_target_u64(target, chunk) ||
        mw_target_u64(target, chunk + MW_WORD) != (size | MW_IS_MMAPPED))
        return 0;
    uint64_t shift = MW_PAGE_SIZE - HEADER;
    while (shift &&
           (mw_target_u64(target, chunk + shift) != shift ||
            mw_target_u64(target, chunk + shift + MW_WORD) != ((size - shift) | MW_IS_MMAPPED)))
        shift -= HEADER;
    mw_nodes_add(ret, MW_NODE_CHUNK, chunk + shift + HEADER, size - shift - HEADER, 0);
    return size;
}

/* The kernel joins neighbouring mappings, so one may hold several heaps and chunks. */
static void search_mapping(struct mw_scan *scan, const struct mw_mapping *mapping,
                           size_t *pages_left, mw_nodes *ret)
{
    for (uint64_t at = mapping->start, size; at < mapping->end; at += size) {
        struct mw_heap_info heap;
        const uint32_t known = mw_graph_find(&scan->graph, at);
        if (at % MW_ARENA_ALIGNMENT == 0 && mw_target_read(scan->target, at, &heap, sizeof heap) &&
            mw_is_heap_info(&heap) && heap.size <= mapping->end - at) {
            walk_heap(scan, at + sizeof heap, at + heap.size, ret);
            size = mw_round_up(heap.writable_size, MW_PAGE_SIZE);
        } else if (known) {
            size = mw_round_up(mw_node_end(mw_node_at(&scan->graph, known)) - at, MW_PAGE_SIZE);
        } else if (!(size = add_mapped_chunk(scan->target, at, mapping->end, ret))) {
            size = mw_round_up(at + 1, *pages_left ? MW_PAGE_SIZE : MW_ARENA_ALIGNMENT) - at;
            *pages_left = mw_rest(*pages_left, 1);
        }
    }
}

void mw_list_chunks(struct mw_scan *scan, mw_nodes *ret)
{
    size_t pages_left = MOST_PAGES_SEARCHED;
    const struct mw_mapping *mappings = scan->target->mappings.items;
    for (size_t at = 0, count = scan->target->mappings.count; at < count; at++) {
        if (mw_equal(mappings[at].path, "[heap]")) {
            const uint64_t start = mappings[at].start;
            while (at + 1 < count &&
                   mappings[at + 1].path == mappings[at].path) /* as after a fork */
                at++;
            walk_heap(scan, start, mappings[at].end, ret);
        } else if (mappings[at].is_writable && !mappings[at].is_shared && !mappings[at].path) {
            search_mapping(scan, &mappings[at], &pages_left, ret);
        }
    }
}
