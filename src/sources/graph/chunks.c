#include "sources/graph/chunks.h"

#include "base/glibc.h"
#include "base/text.h"
#include "sources/graph/free_chunks.h"

enum { HEADER = 16, SMALLEST_CHUNK = 32, PREVIOUS_IS_IN_USE = 1, FLAGS = 7 };

/* The first heap of an arena begins with the arena itself, whose size depends on glibc's version.
 */
enum { FURTHEST_FIRST_CHUNK = 4096, MOST_FOREIGN_BYTES = 256 << 20, PROVING_CHUNKS = 4 };

/* How many pages of unknown memory are still searched for chunks that have a mapping each. Past
 * that, only the heaps of arenas are found. A page that was never touched costs far less. */
struct budget {
    size_t written;
    size_t untouched;
};

struct range {
    uint64_t start;
    uint64_t end;
};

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

/* The last chunk is the heap's free top. A block may use the first word of the next chunk. Returns
 * where the chain ends. */
static uint64_t walk_chain(struct mw_scan *scan, uint64_t chunk, uint64_t end, mw_nodes *ret)
{
    for (uint64_t size; (size = size_at(scan->target, chunk, end)) && chunk + size < end &&
                        ret->count <= scan->most_nodes;
         chunk += size)
        if (mw_target_u64(scan->target, chunk + size + MW_WORD) & PREVIOUS_IS_IN_USE)
            mw_nodes_add(ret, MW_NODE_CHUNK, chunk + HEADER, size - MW_WORD, 0);
    return chunk;
}

/* Where the program has called sbrk itself, malloc ends its chain with a header that has no block,
 * and starts another after that memory. Up to `most_skipped` bytes are searched for the starts. */
static void walk_heap(struct mw_scan *scan, struct range heap, uint64_t most_skipped, mw_nodes *ret)
{
    uint64_t chunk = mw_round_up(heap.start, HEADER);
    do {
        for (; most_skipped && chunk < heap.end && !starts_chain(scan->target, chunk, heap.end);
             chunk += HEADER)
            most_skipped -= HEADER;
        chunk = walk_chain(scan, chunk, heap.end, ret);
    } while (most_skipped && chunk < heap.end &&
             (mw_target_u64(scan->target, chunk + MW_WORD) & ~(uint64_t)FLAGS) == HEADER);
}

static bool is_moved_by(struct mw_target *target, uint64_t chunk, uint64_t size, uint64_t shift)
{
    return shift < size && mw_target_u64(target, chunk + shift) == shift &&
           mw_target_u64(target, chunk + shift + MW_WORD) == ((size - shift) | MW_IS_MMAPPED);
}

/* Returns its size, or 0. An aligned block has a second header, which says how far it was moved. */
static uint64_t add_mapped_chunk(struct mw_scan *scan, uint64_t chunk, uint64_t end, mw_nodes *ret)
{
    struct mw_target *target = scan->target;
    const uint64_t size = size_at(target, chunk, end);
    /* From glibc 2.43 on, the size leaves out the last header's worth of the mapping. */
    const uint64_t mapped_size = size % target->page_size ? size + HEADER : size;
    if (!size || mapped_size % target->page_size || mw_target_u64(target, chunk) ||
        mw_target_u64(target, chunk + MW_WORD) != (size | MW_IS_MMAPPED))
        return 0;
    uint64_t shift = 0;
    for (uint64_t alignment = SMALLEST_CHUNK; !shift && alignment < size; alignment *= 2) {
        /* malloc leaves room for a whole chunk before it. */
        const uint64_t candidate =
            mw_round_up(chunk + HEADER + SMALLEST_CHUNK, alignment) - HEADER - chunk;
        shift = mw_target_may_have_written(target, chunk + candidate) &&
                        is_moved_by(target, chunk, size, candidate)
                    ? candidate
                    : 0;
    }
    mw_nodes_add(ret, MW_NODE_CHUNK, chunk + shift + HEADER, size - shift - HEADER, 0);
    scan->mapped_chunk_bytes += size - shift - HEADER;
    return mapped_size;
}

/* The kernel joins neighbouring mappings, and madvise and mlock split them. So a stretch of
 * them is searched as one, and may hold several heaps and chunks. */
static void search_stretch(struct mw_scan *scan, struct range stretch, struct budget *budget,
                           mw_nodes *ret)
{
    const uint64_t page_size = scan->target->page_size;
    for (uint64_t at = stretch.start, size; at < stretch.end; at += size) {
        struct mw_heap_info heap;
        const uint32_t known = mw_graph_find(&scan->graph, at);
        if (!known && !mw_target_may_have_written(scan->target, at)) {
            size = mw_round_up(at + 1, budget->untouched ? page_size : MW_ARENA_ALIGNMENT) - at;
            budget->untouched = mw_rest(budget->untouched, 1);
        } else if (at % MW_ARENA_ALIGNMENT == 0 &&
                   mw_target_read(scan->target, at, &heap, sizeof heap) && mw_is_heap_info(&heap) &&
                   heap.size <= stretch.end - at) {
            walk_heap(scan, (struct range){at + sizeof heap, at + heap.size}, FURTHEST_FIRST_CHUNK,
                      ret);
            size = mw_round_up(heap.writable_size, page_size);
        } else if (known) {
            size = mw_round_up(mw_node_end(mw_node_at(&scan->graph, known)) - at, page_size);
        } else if (!(size = add_mapped_chunk(scan, at, stretch.end, ret))) {
            size = mw_round_up(at + 1, budget->written ? page_size : MW_ARENA_ALIGNMENT) - at;
            budget->written = mw_rest(budget->written, 1);
        }
    }
}

/* A fork can split it in two mappings. A core dump does not name it, but the main arena knows. */
static struct range find_main_heap(struct mw_target *target, uint64_t main_arena)
{
    struct range heap = {0};
    mw_vec_each (mapping, &target->mappings)
        if (mw_equal(mapping->path, "[heap]"))
            heap = (struct range){heap.start ?: mapping->start, mapping->end};
    struct mw_arena arena;
    if (target->folder || !main_arena || !mw_target_read(target, main_arena, &arena, sizeof arena))
        return heap;
    heap.end = arena.top + (mw_target_u64(target, arena.top + MW_WORD) & ~(uint64_t)FLAGS);
    heap.start = heap.end - mw_min(arena.system_bytes, heap.end);
    return mw_target_mapping(target, heap.start) ? heap : (struct range){0};
}

void mw_list_chunks(struct mw_scan *scan, mw_nodes *ret)
{
    const uint64_t page_size = scan->target->page_size;
    struct budget budget = {4 * MW_GIB / page_size, 256 * MW_GIB / page_size};
    const uint64_t main_arena = mw_find_main_arena(scan->target);
    const struct range heap = find_main_heap(scan->target, main_arena);
    struct range stretch = {0};
    mw_vec_each (mapping, &scan->target->mappings) {
        const bool is_searched = mapping->is_writable && !mapping->is_shared && !mapping->path &&
                                 (mapping->start >= heap.end || mapping->end <= heap.start);
        if (!is_searched || mapping->start != stretch.end) {
            search_stretch(scan, stretch, &budget, ret);
            stretch = (struct range){mapping->start, mapping->start};
        }
        stretch.end = is_searched ? mapping->end : stretch.end;
        if (heap.start >= mapping->start && heap.start < mapping->end)
            walk_heap(scan, heap, MOST_FOREIGN_BYTES, ret);
    }
    search_stretch(scan, stretch, &budget, ret);
    mw_drop_free_chunks(scan->target, main_arena, ret);
    struct mw_holding *holding = &scan->domains.items[MW_FOUND_HEAP].holding;
    holding->blocks = ret->count;
    mw_vec_each (chunk, ret)
        holding->bytes += chunk->size;
}
