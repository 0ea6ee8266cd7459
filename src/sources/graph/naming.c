#include "sources/graph/naming.h"

#include "base/text.h"
#include "python/objects.h"

enum { MOST_HOPS = 24, LARGEST_CYCLE_SEARCH = 1 << 16, MOST_CYCLE_TYPES = 4 };

const char *mw_root_text(const struct mw_scan *scan, const struct mw_root *root)
{
    struct mw_stacks *strings = mw_scan_strings(scan);
    if (root->name)
        return root->is_python && root->kind == MW_ROOT_GLOBAL && !root->is_users && root->scope
                   ? mw_intern_format(strings, "%s.%s", root->scope, root->name)
                   : root->name;
    if (root->kind == MW_ROOT_CYCLE || root->kind == MW_ROOT_UNKNOWN)
        return mw_intern(strings, root->kind == MW_ROOT_CYCLE ? "(a cycle)" : "(no pointer)");
    const char *owner = root->scope ?: root->file;
    return mw_intern_format(strings, "(a %s%s%s)", mw_root_name(root->kind), owner ? " of " : "",
                            owner ?: "");
}

static bool is_users_class(const struct mw_scan *scan, uint32_t node)
{
    const char *module = mw_type_at(scan, node)->module;
    mw_vec_each (users, &scan->users_modules)
        if (module && *users == module)
            return true;
    return false;
}

/* The value of a Python variable, which may be in a cell, is one step after it. */
static bool is_same_variable(const struct mw_path *path, size_t at)
{
    const bool is_variable = path->root.kind != MW_ROOT_CYCLE && path->root.kind != MW_ROOT_UNKNOWN;
    return (at == 1 && path->root.is_python && is_variable) ||
           mw_equal(path->steps.items[at - 1].type, "cell");
}

/* A name as it grows with each step. */
struct draft {
    const struct mw_scan *scan;
    struct mw_buffer text;
    const char *holder;   /* the name of the function or frame whose variable `text` starts from */
    size_t unnamed_steps; /* since the last one in `text` */
    bool is_in_item;      /* of a container, whose next item may be as large */
};

static void restart(struct draft *draft, const char *text)
{
    mw_buffer_resize(&draft->text, 0);
    mw_buffer_puts(&draft->text, text);
    draft->holder = NULL;
    draft->unnamed_steps = 0;
}

/* These two return whether the name may end here. */
static bool add_member(struct draft *draft, const struct mw_step *step)
{
    const struct mw_step *owner = step - 1;
    const uint64_t owner_size = mw_node_at(&draft->scan->graph, owner->node)->size;
    const bool is_behind_pointer =
        owner_size && owner_size - owner->layout_offset < 2 * mw_type_size(owner->layout);
    const char *separator = !owner_size ? "." : "->";
    if (draft->unnamed_steps > 1 || (owner_size && !is_behind_pointer)) {
        restart(draft, owner->type ?: "?");
        separator = "::";
    }
    mw_buffer_printf(&draft->text, "%s%s", separator, step->label);
    draft->unnamed_steps = 0;
    return true;
}

static bool add_attribute(struct draft *draft, const struct mw_step *step, bool is_users_root)
{
    const struct mw_step *owner = step[-1].via == MW_VIA_ATTRIBUTES ? step - 2 : step - 1;
    const bool is_users = is_users_class(draft->scan, owner->node);
    const bool is_class = mw_type_at(draft->scan, owner->node)->flags & MW_PY_IS_TYPE;
    if (!is_users && (draft->unnamed_steps || draft->is_in_item ||
                      (is_users_root && *step->label == '_' && !is_class))) {
        draft->unnamed_steps++;
        return false;
    }
    if (draft->unnamed_steps)
        restart(draft, owner->type);
    draft->is_in_item = false;
    mw_buffer_printf(&draft->text, ".%s", step->label);
    return true;
}

struct mw_name mw_name_of(const struct mw_scan *scan, const struct mw_path *path, size_t count)
{
    const struct mw_step *steps = path->steps.items;
    struct mw_name name = {mw_root_text(scan, &path->root), 1, steps->type};
    struct draft draft = {scan};
    restart(&draft, name.text);
    draft.unnamed_steps = path->root.name ? 0 : 2;
    if (path->root.kind == MW_ROOT_CYCLE || path->root.kind == MW_ROOT_UNKNOWN)
        count = 1;
    for (size_t at = 1; at < count; at++) {
        const struct mw_step *step = &steps[at];
        bool may_end = false;
        draft.is_in_item |= mw_takes_item(step);
        if (is_same_variable(path, at)) {
            name = name.steps == at ? (struct mw_name){name.text, at + 1, step->type} : name;
        } else if (step->via == MW_VIA_VARIABLE) {
            restart(&draft, step->label);
            draft.holder = name.text;
            may_end = true;
        } else if (step->via == MW_VIA_OFFSET && step->label) {
            may_end = add_member(&draft, step);
        } else if (step->via == MW_VIA_ATTRIBUTE && step->label) {
            may_end = add_attribute(&draft, step, path->root.is_users);
        } else if (step->via == MW_VIA_KEY) {
            mw_buffer_printf(&draft.text, "['%s']", step->label);
            may_end = !draft.unnamed_steps;
        } else if (step->via == MW_VIA_INDEX) {
            mw_buffer_printf(&draft.text, "[%u]", step->value);
        } else if (step->via == MW_VIA_ENTRY) {
            mw_buffer_puts(&draft.text, "[key]");
        } else if (step->via != MW_VIA_ATTRIBUTES) {
            draft.unnamed_steps++;
        }
        if (may_end)
            name = (struct mw_name){
                mw_intern_format(mw_scan_strings(scan), "%s%s%s", draft.text.bytes,
                                 draft.holder ? " in " : "", draft.holder ?: ""),
                at + 1,
                step->via == MW_VIA_OFFSET ? mw_type_name(step->member.type, mw_scan_strings(scan))
                                           : step->type};
    }
    mw_buffer_deinit(&draft.text);
    return name;
}

static const char *via_of(const struct mw_step *step, bool is_exact, struct mw_stacks *texts)
{
    switch (step->via) {
    case MW_VIA_INDEX:
        return is_exact ? mw_intern_format(texts, "[%u]", step->value) : mw_intern(texts, "[i]");
    case MW_VIA_ENTRY:
        return mw_intern(texts, "[key]");
    case MW_VIA_KEY_OBJECT:
        return mw_intern(texts, "(a key)");
    case MW_VIA_KEY:
        return mw_intern_format(texts, "['%s']", step->label);
    default:
        return mw_intern(texts, step->label);
    }
}

void mw_add_hops(const struct mw_path *path, size_t first, size_t end, bool is_exact,
                 struct mw_stacks *texts, struct mw_keeper *keeper)
{
    for (size_t at = first; at < end && keeper->path.count < MOST_HOPS; at++) {
        const struct mw_step *step = &path->steps.items[at];
        /* The nodes of a standard container say nothing that its own type does not. */
        const bool is_inner = mw_matches_any(step->type, MW_PATTERNS("std::_*"));
        const struct mw_hop hop = {via_of(step, is_exact, texts),
                                   is_inner ? NULL : mw_intern(texts, step->type)};
        struct mw_hop *last =
            keeper->path.items && keeper->path.count ? mw_vec_last(&keeper->path) : NULL;
        if (last && at && is_same_variable(path, at))
            last->type = hop.type;
        else if (step->via != MW_VIA_ATTRIBUTES && (hop.via || hop.type) &&
                 !(last && !is_exact && last->via == hop.via && last->type == hop.type &&
                   !mw_takes_item(step)))
            mw_vec_push(&keeper->path, hop);
    }
}

/* The nearest node under `head` that points back to it, and that edge. */
static uint32_t find_way_back(const struct mw_path_finder *finder, uint32_t head,
                              const struct mw_edge **ret)
{
    const struct mw_graph *graph = &finder->scan->graph;
    mw_autovec mw_ids queue = {0};
    mw_vec_push(&queue, head);
    for (size_t at = 0; at < queue.count; at++) {
        mw_each_edge (edge, graph, queue.items[at]) {
            if (edge->to == head) {
                *ret = edge;
                return queue.items[at];
            }
            if (mw_is_on_path(finder->paths, graph, edge) && queue.count < LARGEST_CYCLE_SEARCH)
                mw_vec_push(&queue, edge->to);
        }
    }
    return 0;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void mw_name_cycle(struct mw_path_finder *finder, uint32_t head, struct mw_stacks *texts,
                   struct mw_keeper *keeper)
{
    const struct mw_edge *back = NULL;
    const uint32_t last = find_way_back(finder, head, &back);
    mw_autopath path = {0};
    mw_path_to(finder, last ?: head, &path);
    if (back && mw_vec_last(&path.steps)->node == last)
        mw_vec_push(&path.steps, mw_step_along(finder, mw_vec_last(&path.steps), back));
    if (back && back->via == MW_VIA_ATTRIBUTES && path.steps.count > 2 &&
        path.steps.items[2].via == MW_VIA_KEY)
        path.steps.items[2].via = MW_VIA_ATTRIBUTE; /* the cycle was entered at an object's dict */
    mw_add_hops(&path, 1, path.steps.count, false, texts, keeper);

    /* Python's own containers are left out, unless the cycle has nothing else. */
    mw_autovec MW_VEC(const char *) types = {0};
    for (int pass = 0; pass < 2 && !types.count; pass++) {
        mw_vec_each (step, &path.steps) {
            const struct mw_node_type *type = mw_type_at(finder->scan, step->node);
            if (step->type && !mw_starts_with(step->type, "std::_") &&
                (pass || !type->is_python || type->module))
                mw_vec_push(&types, step->type);
        }
    }
    mw_vec_sort(&types, by_text);
    mw_autobuffer name = {0};
    size_t count = 0;
    mw_vec_each (type, &types)
        if ((type == types.items || *type != type[-1]) && count++ < MOST_CYCLE_TYPES)
            mw_buffer_printf(&name, "%s%s", name.size ? " <-> " : "", *type);
    keeper->name = mw_intern(texts, name.bytes) ?: keeper->name;
}
