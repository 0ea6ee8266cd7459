/* Lists the slots in use in pymalloc's arenas, where Python keeps objects of up to 512 bytes. The
 * table of arenas is found by its shape, since stripped interpreters have no symbol for it. */
#include "python/objects.h"
#include "sources/graph/scan.h"

/* struct arena_object and struct pool_header in CPython's obmalloc. */
struct arena {
    uint64_t start; /* 0 if the entry is unused */
    uint64_t carved_end;
    uint32_t free_pools;
    uint32_t pools;
    uint64_t links[3];
};

struct pool {
    uint64_t used_slots; /* in the low half */
    uint64_t free_list;
    uint64_t links[2];
    uint32_t arena_number;
    uint32_t size_class;
    uint32_t carved_end;
    uint32_t last_start;
};

enum {
    POOLS_PER_ARENA = 64,
    SMALLEST_TABLE = 16 * sizeof(struct arena),
    SIZE_STEP = 16,
    SIZE_CLASSES = 32,
    LARGEST_POOL = 16384
};

struct found_arena {
    uint64_t first_pool;
    uint64_t carved_end;
    uint32_t site;
};

typedef MW_VEC(struct found_arena) found_arenas;

static int by_address(const void *a, const void *b)
{
    return mw_compare(((const struct found_arena *)a)->first_pool,
                      ((const struct found_arena *)b)->first_pool);
}

/* The table doubles as it grows. malloc may round its size up, and Python's debug hooks add to it.
 */
static size_t entries_in(const struct mw_node *block)
{
    const uint64_t doublings = block->size / SMALLEST_TABLE;
    const uint64_t size =
        doublings ? SMALLEST_TABLE * (UINT64_C(1) << (63 - __builtin_clzll(doublings))) : 0;
    const uint64_t slack =
        block->kind == MW_NODE_CHUNK && size > 64 * MW_KIB ? MW_LARGEST_PAGE : 40;
    return block->kind <= MW_NODE_BLOCK && block->kind != MW_NODE_MAPPING &&
                   block->size - size <= slack
               ? size / sizeof(struct arena)
               : 0;
}

static void read_table(struct mw_scan *scan, uint64_t table, size_t count, uint64_t pool_size,
                       found_arenas *ret)
{
    for (size_t number = 0; number < count; number++) {
        struct arena arena;
        struct pool pool;
        if (!mw_target_read(scan->target, table + number * sizeof arena, &arena, sizeof arena) ||
            (!number && arena.pools - (POOLS_PER_ARENA - 1) > 1))
            return;
        if (!arena.start)
            continue;
        const uint64_t first_pool = mw_round_up(arena.start, pool_size);
        if (arena.carved_end - first_pool > POOLS_PER_ARENA * pool_size)
            return;
        if (!mw_target_read(scan->target, first_pool, &pool, sizeof pool) ||
            pool.arena_number != number)
            continue;
        struct mw_node *mapping = mw_node_at(&scan->graph, mw_graph_find(&scan->graph, first_pool));
        mw_vec_push(ret, {first_pool, arena.carved_end,
                          scan->follower ? mapping->site : mw_stand_in_site(MW_FOUND_MMAP, false)});
    }
}

static void list_pool(struct mw_scan *scan, uint64_t start, uint64_t pool_size, uint32_t site,
                      mw_nodes *ret)
{
    struct pool pool;
    if (!mw_target_read(scan->target, start, &pool, sizeof pool) || !(uint32_t)pool.used_slots ||
        pool.size_class >= SIZE_CLASSES || pool.carved_end > pool_size)
        return;
    bool is_free[LARGEST_POOL / SIZE_STEP] = {0};
    for (uint64_t slot = pool.free_list;
         slot - start < pool_size && !is_free[(slot - start) / SIZE_STEP];
         slot = mw_target_u64(scan->target, slot))
        is_free[(slot - start) / SIZE_STEP] = true;
    const uint64_t size = (pool.size_class + UINT64_C(1)) * SIZE_STEP;
    for (uint64_t offset = sizeof pool; offset + size <= pool.carved_end; offset += size)
        if (!is_free[offset / SIZE_STEP])
            mw_nodes_add(ret, MW_NODE_SLOT, start + offset, size, site);
}

bool mw_list_python_slots(struct mw_scan *scan)
{
    const uint64_t pool_size = mw_python_objects(scan->python->memory.layout->minor)->pool_size;
    mw_autovec found_arenas arenas = {0};
    for (uint32_t id = 1; id < scan->graph.block_end; id++) {
        const struct mw_node *block = mw_node_at(&scan->graph, id);
        const size_t count = entries_in(block);
        const size_t before = arenas.count;
        for (uint64_t prefix = 0; count && prefix <= MW_PY_HEADER_SIZE && arenas.count == before;
             prefix += MW_PY_HEADER_SIZE)
            read_table(scan, block->address + prefix, count, pool_size, &arenas);
    }
    mw_vec_sort(&arenas, by_address);
    scan->has_arenas = arenas.count;
    scan->domains.items[MW_FOUND_MMAP].holding =
        (struct mw_holding){arenas.count * POOLS_PER_ARENA * pool_size, arenas.count};

    mw_autovec mw_nodes slots = {0};
    uint64_t pool = 0;
    mw_vec_each (arena, &arenas) {
        for (pool = mw_max(pool, arena->first_pool); pool < arena->carved_end; pool += pool_size)
            list_pool(scan, pool, pool_size, arena->site, &slots);
        if (scan->graph.nodes.count + slots.count > scan->most_nodes)
            return false;
    }
    mw_graph_merge(&scan->graph, &slots);
    /* An arena that is left has no slot in use, and so only stale words. */
    mw_vec_each (arena, &arenas) {
        const uint32_t id = mw_graph_find(&scan->graph, arena->first_pool);
        if (id)
            mw_node_at(&scan->graph, id)->kind = MW_NODE_DATA;
    }
    return true;
}
