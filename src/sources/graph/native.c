/* Searches the other blocks for pointers, and names C++ objects by their vtables. */
#include "sources/graph/native.h"

#include "base/text.h"
#include "python/objects.h"
#include "symbols/demangle.h"

/* A pointer this close to a block's start is to an array after its count, or to a second base
 * class. */
enum { NEAR_START = 16 };

/* A large block is searched only if one of a few stretches of it has a pointer. Larger blocks of a
 * site are not read at all once so many in a row have had none. */
enum {
    STRETCH = 512,
    STRETCHES = 8,
    SMALLEST_SAMPLED = 4 * STRETCH * STRETCHES,
    BARREN_BLOCKS = 64,
    FERTILE = UINT8_MAX
};

enum { LONGEST_TYPE_NAME = 1024, SHARED_COUNTS_SIZE = 16 };

uint32_t mw_pointee_of(const struct mw_graph *graph, uint64_t pointer)
{
    const uint32_t id = mw_graph_find(graph, pointer);
    const struct mw_node *node = mw_node_at(graph, id);
    return mw_is_object(node) && mw_object_address(node) != pointer ? 0 : id;
}

static bool is_at_start(const struct mw_node *node, uint64_t pointer)
{
    return pointer - mw_object_address(node) < NEAR_START;
}

/* make_shared puts its counts before the object, and a shared_ptr points past them. */
static bool is_at_shared_object(struct mw_scan *scan, const struct mw_node *node, uint64_t pointer)
{
    const uint64_t offset = pointer - node->address;
    if (offset > SHARED_COUNTS_SIZE + MW_WORD ||
        (node->kind != MW_NODE_BLOCK && node->kind != MW_NODE_CHUNK))
        return false;
    const uint32_t class =
        node->type ?: mw_class_of(scan, mw_target_u64(scan->target, node->address));
    return scan->types.items[class].payload_offset == offset;
}

/* The slots of an import's arenas do not count, since later objects reuse them. */
static bool is_left_by_import(const struct mw_scan *scan, const struct mw_node *node)
{
    return node->kind < MW_NODE_SLOT && mw_traits_of(scan, node).is_import;
}

/* A pool lists the blocks that it has handed out, but that is not what keeps them. */
static bool is_bookkeeping_of(const struct mw_scan *scan, const struct mw_node *node,
                              const struct mw_node *block)
{
    const uint32_t pool_module =
        block->kind == MW_NODE_POOLED ? mw_traits_of(scan, block).module : 0;
    return pool_module && mw_traits_of(scan, node).module == pool_module;
}

void mw_link_pointer(struct mw_scan *scan, uint32_t from, uint64_t pointer, enum mw_doubt doubt,
                     enum mw_via via, uint64_t value)
{
    const uint32_t to = mw_pointee_of(&scan->graph, pointer);
    if (!to)
        return;
    const struct mw_node *target = mw_node_at(&scan->graph, to);
    /* What an import has left behind is full of stale words, and later blocks reuse their
     * addresses. */
    const struct mw_node *source = mw_node_at(&scan->graph, from);
    if ((is_left_by_import(scan, source) && !mw_traits_of(scan, target).is_import) ||
        is_bookkeeping_of(scan, source, target))
        doubt = mw_max(doubt, MW_LIBRARY_POINTER);
    /* Binding libraries leave room in their classes that they never clear. */
    if (mw_is_object(source) && mw_type_at(scan, from)->flags & MW_PY_IS_TYPE)
        doubt = mw_max(doubt, MW_LIBRARY_POINTER);
    const bool is_exact = is_at_start(target, pointer) ||
                          (mw_is_object(source) && is_at_shared_object(scan, target, pointer));
    mw_graph_link(&scan->graph, from, to, is_exact ? doubt : mw_max(doubt, MW_INTERIOR), via,
                  value);
}

/* The class inside "std::_Sp_counted_ptr_inplace<Session, std::allocator<void>, ...>", or NULL. */
static const char *made_shared(struct mw_stacks *strings, const char *name)
{
    if (!mw_matches_any(name, MW_PATTERNS("std::_Sp_counted_ptr_inplace<*",
                                          "std::__1::__shared_ptr_emplace<*")))
        return NULL;
    const char *start = strchr(name, '<') + 1;
    const char *end = start;
    for (int depth = 0; *end && (depth || *end != ','); end++)
        depth += (*end == '<' || *end == '(') - (*end == '>' || *end == ')');
    return mw_intern_bytes(strings, start, (size_t)(end - start));
}

/* Before a vtable lie the offset to the whole object, and a pointer to its type_info, whose second
 * word points to its mangled name. */
static uint32_t add_class(struct mw_scan *scan, uint64_t vtable)
{
    struct mw_target *target = scan->target;
    const uint64_t info = mw_target_u64(target, vtable - MW_WORD);
    if (!info || mw_target_u64(target, vtable - UINT64_C(2) * MW_WORD) ||
        !mw_module_at(target, info) || scan->types.count == MW_LARGEST_VALUE)
        return 0;
    mw_autobuffer mangled = {0};
    mw_target_copy(target, mw_target_u64(target, info + MW_WORD), LONGEST_TYPE_NAME, &mangled);
    const char *text = mw_buffer_text(&mangled);
    mw_autofree char *symbol = mw_format("_ZTS%s", text + (*text == '*'));
    struct mw_frame named = {0};
    mw_demangle_into(mw_scan_strings(scan), symbol, &named);
    static const char lead[] = "typeinfo name for ";
    if (!named.function || !mw_starts_with(named.function, lead))
        return 0;
    const char *name = mw_intern(mw_scan_strings(scan), named.function + strlen(lead));
    const char *inner = made_shared(mw_scan_strings(scan), name);
    const uint32_t payload_offset =
        strstr(named.function, "emplace<") ? SHARED_COUNTS_SIZE + MW_WORD : SHARED_COUNTS_SIZE;
    mw_vec_push(&scan->types,
                {vtable, inner ?: name, .payload_offset = inner ? payload_offset : 0});
    return (uint32_t)scan->types.count - 1;
}

uint32_t mw_class_of(struct mw_scan *scan, uint64_t word)
{
    uint32_t id = 0;
    if (word < MW_SMALLEST_PAGE || word % MW_WORD || mw_address_map_get(&scan->type_ids, word, &id))
        return scan->types.items[id].is_python ? 0 : id;
    const struct mw_mapping *mapping = mw_target_mapping(scan->target, word);
    return mapping && !mw_is_anonymous(mapping) && !mapping->is_shared
               ? mw_address_map_put(&scan->type_ids, word, add_class(scan, word))
               : 0;
}

static bool samples_have_pointer(struct mw_scan *scan, const struct mw_node *node)
{
    for (uint64_t part = 0; part < STRETCHES; part++) {
        uint64_t words[STRETCH / MW_WORD];
        mw_target_read(scan->target,
                       node->address + part * (node->size / STRETCHES / MW_WORD * MW_WORD), words,
                       sizeof words);
        /* malloc leaves its own links in the first four words. */
        for (size_t at = 0; at < mw_countof(words); at++) {
            const uint32_t to = mw_pointee_of(&scan->graph, words[at]);
            if (to && mw_node_at(&scan->graph, to) != node &&
                (part || at >= 4 || is_at_start(mw_node_at(&scan->graph, to), words[at])))
                return true;
        }
    }
    return false;
}

static void search_block(struct mw_scan *scan, uint32_t id)
{
    struct mw_node *node = mw_node_at(&scan->graph, id);
    uint64_t words[STRETCH / MW_WORD];
    for (uint64_t offset = 0, size; (size = mw_min(node->size - offset, sizeof words)) >= MW_WORD;
         offset += size) {
        if (!mw_target_read(scan->target, node->address + offset, words, size))
            return;
        if (!offset)
            node->type = mw_class_of(scan, words[0]) & MW_LARGEST_VALUE;
        for (size_t at = 0; at < size / MW_WORD; at++)
            if (words[at] >= MW_SMALLEST_PAGE && words[at] <= MW_HIGHEST_ADDRESS)
                mw_link_pointer(scan, id, words[at], MW_POINTER, MW_VIA_OFFSET,
                                offset / MW_WORD + at);
    }
}

/* Reading a device's memory or a shared mapping can move or allocate its pages. */
static bool may_search(const struct mw_scan *scan, const struct mw_node *node)
{
    if (node->kind != MW_NODE_MAPPING && node->kind != MW_NODE_POOLED)
        return node->kind == MW_NODE_CHUNK || node->kind == MW_NODE_BLOCK ||
               node->kind == MW_NODE_SLOT;
    const struct mw_mapping *mapping = mw_target_mapping(scan->target, node->address);
    return mapping && mapping->is_writable && mw_is_anonymous(mapping);
}

static void link_blocks(struct mw_scan *scan, bool of_imports)
{
    struct mw_graph *graph = &scan->graph;
    const size_t site_count = scan->follower ? scan->follower->sites.count : 0;
    mw_autofree uint8_t *barren_counts = mw_zalloc(site_count + 1, 1);
    for (uint32_t id = 1; id < graph->block_end; id++) {
        const struct mw_node *node = mw_node_at(graph, id);
        if (is_left_by_import(scan, node) != of_imports)
            continue;
        if (node->kind == MW_NODE_HANDLE && id + 1 < graph->block_end &&
            node[1].address == mw_node_end(node))
            mw_graph_link(graph, id, id + 1, MW_POINTER, MW_VIA_NOTHING, 0);
        uint8_t *barren = node->size > STRETCH && node->site && node->site <= site_count
                              ? &barren_counts[node->site]
                              : &(uint8_t){0};
        if (!may_search(scan, node) || *barren == BARREN_BLOCKS)
            continue;
        if (node->size < SMALLEST_SAMPLED || samples_have_pointer(scan, node))
            search_block(scan, id);
        bool has_pointer = *barren == FERTILE;
        mw_each_edge (edge, graph, id)
            has_pointer |= edge->doubt != MW_INTERIOR;
        *barren = has_pointer ? FERTILE : *barren + 1;
    }
}

void mw_link_native_blocks(struct mw_scan *scan)
{
    link_blocks(scan, false);
}

void mw_link_imported_blocks(struct mw_scan *scan)
{
    link_blocks(scan, true);
}
