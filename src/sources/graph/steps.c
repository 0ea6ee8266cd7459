#include "sources/graph/steps.h"

#include "base/text.h"
#include "catalog/components.h"
#include "model/names.h"
#include "sources/graph/native.h"
#include "symbols/demangle.h"
#include "symbols/source.h"

enum { SEARCHED_FRAMES = 6, LAST_STEPS = 32 };

void mw_path_finder_deinit(struct mw_path_finder *finder)
{
    mw_address_map_deinit(&finder->layout_ids);
    mw_vec_deinit(&finder->layouts);
}

static const char *demangled(const struct mw_scan *scan, const char *symbol)
{
    struct mw_frame named = {0};
    if (symbol)
        mw_demangle_into(mw_scan_strings(scan), symbol, &named);
    const char *tag = named.function ? strstr(named.function, "[abi:") : NULL;
    return tag && mw_equal(strchr(tag, ']'), "]")
               ? mw_intern_bytes(mw_scan_strings(scan), named.function,
                                 (size_t)(tag - named.function))
               : named.function;
}

static const char *short_name(const struct mw_scan *scan, const char *function)
{
    mw_autobuffer text = {0};
    if (function)
        mw_add_short_name(&text, function);
    return mw_intern(mw_scan_strings(scan), text.bytes);
}

struct mw_root mw_named_root(const struct mw_scan *scan, uint32_t node, uint64_t offset)
{
    struct mw_root root = *mw_root_at(scan, node);
    if (!root.module)
        return root;
    struct mw_binary *binary = root.module->binary;
    root.file = root.module->name;
    if (root.local) {
        root.name = mw_intern(mw_scan_strings(scan), root.local->name);
        root.scope = mw_intern(mw_scan_strings(scan), root.local->function);
    } else if (root.kind == MW_ROOT_LOCAL) {
        root.scope = short_name(scan, demangled(scan, mw_binary_symbol_at(binary, root.address)));
    } else {
        uint64_t inside;
        root.name = demangled(
            scan, (root.kind == MW_ROOT_GLOBAL ? mw_binary_variable_at : mw_binary_thread_local_at)(
                      binary, root.address + offset, &inside));
        const char *function_end =
            root.name ? strstr(root.name, ")::") : NULL; /* of a static local */
        root.name = function_end ? mw_intern(mw_scan_strings(scan), function_end + strlen(")::"))
                                 : root.name;
    }
    return root;
}

static struct mw_step start_path(const struct mw_scan *scan, uint32_t node, uint64_t offset,
                                 struct mw_path *path)
{
    struct mw_root *root = &path->root;
    *root = mw_named_root(scan, node, offset);
    struct mw_variable variable = root->local ? *root->local : (struct mw_variable){0};
    if (root->is_users && root->module && root->kind != MW_ROOT_LOCAL &&
        mw_find_global(root->module->binary, root->address, root->kind == MW_ROOT_THREAD_LOCAL,
                       mw_scan_strings(scan), &variable) &&
        (!root->name || mw_matches_any(variable.file, MW_PATTERNS("*.c", "*.rs"))))
        root->name = mw_intern(mw_scan_strings(scan),
                               variable.name); /* the symbol has a number or the crate's name */
    root->file = variable.file ?: root->file;
    path->line = variable.line;
    return (struct mw_step){node, .label = root->name,
                            .type = mw_type_name(variable.type, mw_scan_strings(scan)),
                            .layout = variable.type};
}

static Dwarf_Die layout_of_class(const struct mw_scan *scan, const struct mw_node_type *type)
{
    const struct mw_module *module = mw_module_at(scan->target, type->address);
    const struct mw_source_index *index = module && mw_is_users_module(scan, module)
                                              ? mw_binary_source(module->binary, &(uint64_t){0})
                                              : NULL;
    const char *name = type->name;
    for (const char *at = name; *at && *at != '<'; at++)
        name = *at == ':' ? at + 1 : name;
    return index ? mw_type_named(mw_source_dwarf(index), name) : (Dwarf_Die){0};
}

/* C and Rust have no vtable to go by, but a constructor returns a pointer to what it has allocated.
 */
static Dwarf_Die layout_of_site(const struct mw_scan *scan, const struct mw_node *block)
{
    const struct mw_ledger *ledger = &scan->follower->ledger;
    uint32_t id = MW_RECORDS(struct mw_ledger_life, ledger->lives)[block->site - 1].node;
    Dwarf_Die layout = {0};
    for (int depth = 0;
         id && id < scan->follower->imports.count && !layout.addr && depth < SEARCHED_FRAMES;
         depth++) {
        const struct mw_ledger_node node = MW_RECORDS(struct mw_ledger_node, ledger->nodes)[id];
        const struct mw_ledger_frame frame =
            MW_RECORDS(struct mw_ledger_frame, ledger->frames)[node.frame];
        const struct mw_ledger_module *module =
            frame.tag == MW_FRAME_NATIVE && frame.module < ledger->modules.count
                ? ledger->modules.items[frame.module]
                : NULL;
        if (module && !mw_module_is_probe(module) &&
            !mw_is_installed(&(struct mw_frame){.module = module->path}) &&
            !mw_python_has_own_file(mw_basename(module->path))) {
            const struct mw_file_identity identity = mw_module_identity(module);
            layout = mw_returned_type(mw_symbolizer_open(scan->target->symbolizer, &identity),
                                      frame.address, block->size);
        }
        id = node.caller;
    }
    return layout;
}

/* No variable leads to a cycle and so gives it a type. Without a site, only its shape is left. */
static Dwarf_Die layout_of_cycle(const struct mw_scan *scan, uint32_t head)
{
    enum { CHUNK_SLACK = 15 };
    const struct mw_module *program = mw_module_at(scan->target, scan->target->program_address);
    const struct mw_source_index *index = program && mw_is_users_module(scan, program)
                                              ? mw_binary_source(program->binary, &(uint64_t){0})
                                              : NULL;
    const struct mw_graph *graph = &scan->graph;
    mw_each_edge (edge, graph, head) {
        if (!index || edge->via != MW_VIA_OFFSET || !mw_node_at(graph, edge->to)->first_edge)
            continue;
        const struct mw_shape shape = {mw_node_at(graph, head)->size,
                                       (uint64_t)edge->value * MW_WORD,
                                       mw_node_at(graph, edge->to)->size, CHUNK_SLACK};
        return mw_type_of_shape(mw_source_dwarf(index), shape, mw_scan_strings(scan));
    }
    return (Dwarf_Die){0};
}

static Dwarf_Die layout_of(struct mw_path_finder *finder, uint32_t id)
{
    const struct mw_scan *scan = finder->scan;
    const struct mw_node *block = mw_node_at(&scan->graph, id);
    if (!block->type && (block->kind != MW_NODE_BLOCK || !scan->follower ||
                         block->site - 1 >= scan->follower->sites.count))
        return (Dwarf_Die){0};
    const uint64_t key = block->type ?: (uint64_t)block->site << 32 ^ block->size;
    uint32_t known;
    if (!mw_address_map_get(&finder->layout_ids, key, &known)) {
        known = mw_address_map_put(&finder->layout_ids, key, (uint32_t)finder->layouts.count);
        mw_vec_push(&finder->layouts, block->type ? layout_of_class(scan, mw_type_at(scan, id))
                                                  : layout_of_site(scan, block));
    }
    return finder->layouts.items[known];
}

/* A block that is a whole number of its type's size is taken for an array. */
static struct mw_member member_at(const struct mw_scan *scan, const struct mw_step *from,
                                  uint64_t offset)
{
    const uint64_t size = mw_type_size(from->layout);
    const uint64_t block_size = mw_node_at(&scan->graph, from->node)->size;
    if (!size || offset < from->layout_offset)
        return (struct mw_member){0};
    const uint64_t base = block_size && block_size % size == 0 && !from->layout_offset
                              ? offset / size * size
                              : from->layout_offset;
    struct mw_member member = mw_type_member(from->layout, offset - base, mw_scan_strings(scan));
    member.start += base;
    return member;
}

struct mw_step mw_step_along(struct mw_path_finder *finder, const struct mw_step *from,
                             const struct mw_edge *edge)
{
    const struct mw_scan *scan = finder->scan;
    const struct mw_node_type *type = mw_type_at(scan, edge->to);
    struct mw_step step = {edge->to, edge->via, edge->value, .type = type->name};
    if (step.via >= MW_VIA_KEY)
        step.label = mw_scan_strings(scan)->strings.items[edge->value];
    if (step.via == MW_VIA_KEY && from->via == MW_VIA_ATTRIBUTES)
        step.via = MW_VIA_ATTRIBUTE;
    if (step.via == MW_VIA_OFFSET) {
        step.member = member_at(scan, from, (uint64_t)edge->value * MW_WORD);
        step.label = step.member.name;
    }
    if (type->is_python)
        return step;
    step.layout = layout_of(finder, step.node);
    if (!type->name && mw_node_at(&scan->graph, step.node)->kind == MW_NODE_CHUNK &&
        from->node >= scan->graph.block_end && mw_root_at(scan, from->node)->kind == MW_ROOT_CYCLE)
        step.layout = layout_of_cycle(scan, step.node);
    step.layout_offset = step.layout.addr ? type->payload_offset : 0;
    if (!step.layout.addr && !type->name && edge->doubt != MW_INTERIOR &&
        mw_type_size(step.member.pointee) <= mw_node_at(&scan->graph, step.node)->size)
        step.layout = step.member.pointee;
    step.type = step.type ?: mw_type_name(step.layout, mw_scan_strings(scan));
    return step;
}

void mw_path_to(struct mw_path_finder *finder, uint32_t block, struct mw_path *ret)
{
    const struct mw_paths *paths = finder->paths;
    const struct mw_edge *edges = finder->scan->graph.edges.items;
    mw_autovec mw_ids nodes = {0};
    uint32_t root = block;
    for (; paths->parent[root]; root = paths->parent[root])
        mw_vec_push(&nodes, root);
    const struct mw_edge *first = &edges[nodes.count ? paths->edge[*mw_vec_last(&nodes)] : 0];
    ret->steps.count = 0;
    mw_vec_push(&ret->steps, start_path(finder->scan, root, (uint64_t)first->value * MW_WORD, ret));
    while (nodes.count) {
        struct mw_step from = *mw_vec_last(&ret->steps);
        if (ret->steps.count == MW_LONGEST_PATH && nodes.count > LAST_STEPS) {
            nodes.count = LAST_STEPS;
            from = (struct mw_step){0};
        }
        mw_vec_push(&ret->steps,
                    mw_step_along(finder, &from, &edges[paths->edge[nodes.items[--nodes.count]]]));
    }
}
