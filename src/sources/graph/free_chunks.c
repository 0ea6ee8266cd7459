#include "sources/graph/free_chunks.h"

#include "base/glibc.h"

enum { HEADER = 16, SIZE_STEP = 16, SMALLEST_CHUNK = 32, CACHE_BINS = 64, MOST_ARENAS = 4096 };

static uint64_t find_arena(struct mw_target *target, uint64_t start, uint64_t size)
{
    mw_autofree uint64_t *words = mw_zalloc(size, 1);
    return mw_target_read(target, start, words, size) ? mw_find_arena(words, size, start) : 0;
}

uint64_t mw_find_main_arena(struct mw_target *target)
{
    /* A static program has libc's data among its own. */
    const struct mw_module *program = mw_module_at(target, target->program_address);
    for (int wants_libc = true; wants_libc >= false; wants_libc--) {
        mw_vec_each (mapping, &target->mappings) {
            const struct mw_module *module = mapping->is_writable && !mw_is_anonymous(mapping)
                                                 ? mw_module_at(target, mapping->start)
                                                 : NULL;
            const uint64_t arena =
                module && (wants_libc ? module->is_libc : module == program)
                    ? find_arena(target, mapping->start,
                                 mw_min(mapping->end - mapping->start, MW_LARGEST_LIBC_DATA))
                    : 0;
            if (arena)
                return arena;
        }
    }
    return 0;
}

struct search {
    struct mw_target *target;
    mw_nodes *chunks;
    bool *is_free;
    mw_ids list;
    size_t steps_left; /* for all lists together, since damage may lead them in a circle */
};

static int at_address(const void *address, const void *node)
{
    return mw_compare(*(const uint64_t *)address,
                      (uint64_t)((const struct mw_node *)node)->address);
}

/* Marks the chunks of a list as free, if all have the size of its bin and it has an end. A link
 * points to `offset` bytes before a block. From glibc 2.32 on it is `masked` by its own address. */
static bool follow(struct search *search, uint64_t link, uint64_t offset, size_t bin, bool masked)
{
    search->list.count = 0;
    for (; link && search->steps_left; search->steps_left--) {
        const uint64_t block = link + offset;
        const struct mw_node *node =
            bsearch(&block, search->chunks->items, search->chunks->count, sizeof *node, at_address);
        if (!node || (uint64_t)node->size != SMALLEST_CHUNK + bin * SIZE_STEP - MW_WORD)
            return false;
        mw_vec_push(&search->list, (uint32_t)(node - search->chunks->items));
        link = mw_target_u64(search->target, block) ^ (masked ? block >> 12 : 0);
    }
    mw_vec_each (at, &search->list)
        search->is_free[*at] |= !link;
    return !link;
}

static void follow_fast_bins(struct search *search, uint64_t main_arena)
{
    uint64_t arena = main_arena;
    for (size_t count = 0; arena && count < MOST_ARENAS && (!count || arena != main_arena);
         count++) {
        for (size_t bin = 0; bin < MW_FAST_BINS; bin++) {
            const uint64_t first =
                mw_target_u64(search->target, arena - (MW_FAST_BINS - bin) * MW_WORD);
            if (!follow(search, first, HEADER, bin, true))
                follow(search, first, HEADER, bin, false);
        }
        const uint64_t next =
            mw_target_u64(search->target, arena + offsetof(struct mw_arena, next));
        arena = find_arena(search->target, next, MW_ARENA_SIZE);
    }
}

/* A thread's cache is itself a chunk: a count for each bin, and then the head of each. Returns the
 * offset of the heads if the chunk has the size that it has in some version, and else 0. */
static uint64_t heads_in(const struct mw_node *chunk)
{
    static const struct {
        uint64_t size;
        uint64_t offset;
    } layouts[] = {{584, 64}, {648, 128}, {760, 152}};
    for (size_t i = 0; i < mw_countof(layouts); i++)
        if (chunk->size == layouts[i].size)
            return layouts[i].offset;
    return 0;
}

/* Where links are not masked, each chunk in a cache points back to it. */
static void follow_cache(struct search *search, const struct mw_node *cache)
{
    for (size_t bin = 0; bin < CACHE_BINS; bin++) {
        const uint64_t first =
            mw_target_u64(search->target, cache->address + heads_in(cache) + bin * MW_WORD);
        if (first % SIZE_STEP || !mw_target_mapping(search->target, first))
            continue;
        const uint64_t key = mw_target_u64(search->target, first + MW_WORD);
        if (key)
            follow(search, first, 0, bin, key != cache->address);
    }
}

void mw_drop_free_chunks(struct mw_target *target, uint64_t main_arena, mw_nodes *chunks)
{
    if (!chunks->count)
        return;
    mw_autofree bool *is_free = mw_zalloc(chunks->count, sizeof *is_free);
    struct search search = {target, chunks, is_free, .steps_left = 4 * chunks->count};
    follow_fast_bins(&search, main_arena);
    mw_vec_each (chunk, chunks)
        if (heads_in(chunk))
            follow_cache(&search, chunk);
    mw_vec_deinit(&search.list);
    size_t count = 0;
    mw_vec_each (chunk, chunks)
        if (!is_free[chunk - chunks->items])
            chunks->items[count++] = *chunk;
    chunks->count = count;
}
