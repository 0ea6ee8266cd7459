/* The native roots: globals, thread-locals and the locals of each frame. Their words are copied
 * while the process is stopped. They are told apart and named later, since symbols are slow to
 * load. */
#include "base/text.h"
#include "catalog/components.h"
#include "ledger/environment.h"
#include "sources/graph/native.h"
#include "sources/process/unwind.h"

#define LARGEST_STACK (8 * MW_MIB)
#define LARGEST_DATA (256 * MW_MIB)

enum { LIBRARY_THREAD_LOCALS = 16 << 10, LARGEST_THREAD_LOCALS = 1 << 20 };

/* Without a symbol, pointers that are no further apart than this count as one variable. */
enum { WIDEST_GAP = 48 };

bool mw_is_users_module(const struct mw_scan *scan, const struct mw_module *module)
{
    const char *path = mw_target_mapping(scan->target, module->start)->path;
    const struct mw_frame frame = {.module = path};
    return !module->is_libc && !mw_is_installed(&frame) && !mw_component_of(&frame, NULL) &&
           !mw_is_installed_program(path) &&
           !(module == scan->python->module && mw_python_has_own_file(module->name));
}

/* The kernel may put any mapping into the gap between two segments. A module's own zeroed data
 * follows its other data, or comes last. */
static bool lies_in_gap(const struct mw_target *target, const struct mw_mapping *mapping,
                        const struct mw_module *module)
{
    if (mapping->end >= module->end)
        return false;
    const struct mw_mapping *first = mapping;
    while (mw_is_anonymous(first) && first > target->mappings.items &&
           first[-1].end == first->start)
        first--;
    return mw_is_anonymous(first) || !first->is_writable;
}

static void copy_globals(struct mw_scan *scan, const struct mw_mapping *mapping)
{
    const struct mw_module *module = mapping->is_writable && !mapping->is_shared
                                         ? mw_module_at(scan->target, mapping->start)
                                         : NULL;
    if (!module || mw_equal(module->name, MW_PROBE_NAME) ||
        lies_in_gap(scan->target, mapping, module))
        return;
    const uint64_t end = mw_min(mw_min(mapping->end, module->end), mapping->start + LARGEST_DATA);
    for (uint64_t start = mapping->start; start < end; start += MW_SMALLEST_PAGE) {
        uint64_t words[MW_SMALLEST_PAGE / MW_WORD];
        if (!mw_target_may_have_written(scan->target, start) ||
            !mw_target_read(scan->target, start, words, sizeof words))
            continue;
        for (size_t at = 0; at < mw_countof(words) && start + at * MW_WORD < end; at++)
            if (mw_pointee_of(&scan->graph, words[at]))
                mw_vec_push(&scan->global_pointers, {start + at * MW_WORD, words[at]});
    }
}

/* The executable's thread-locals are next to the thread pointer, and those of libraries beyond. */
static void copy_thread_locals(struct mw_scan *scan, struct mw_thread_copy *thread)
{
    const uint64_t pointer = thread->thread_pointer;
    const struct mw_module *program = mw_module_at(scan->target, scan->target->program_address);
    const struct mw_mapping *mapping =
        pointer ? mw_target_mapping(scan->target, pointer - 1) : NULL;
    if (!mapping)
        return;
    uint64_t size = mw_min(program ? program->thread_local_size : 0, LARGEST_THREAD_LOCALS) +
                    LIBRARY_THREAD_LOCALS;
    if (!MW_LOCALS_ARE_ABOVE)
        size = mw_min(size, pointer - mapping->start);
    thread->thread_locals.address = MW_LOCALS_ARE_ABOVE ? pointer + MW_WORD : pointer - size;
    mw_target_copy(scan->target, thread->thread_locals.address, size, &thread->thread_locals.bytes);
}

void mw_copy_native_roots(struct mw_scan *scan, const mw_held_threads *threads)
{
    mw_vec_each (mapping, &scan->target->mappings)
        copy_globals(scan, mapping);
    mw_vec_each (thread, threads) {
        struct mw_thread_copy *copy = mw_vec_push(
            &scan->threads,
            {thread->registers, thread->thread_pointer, {thread->registers.values[MW_SP]}});
        mw_target_copy(scan->target, copy->stack.address, LARGEST_STACK, &copy->stack.bytes);
        copy_thread_locals(scan, copy);
    }
}

/* Gathers the pointers of one variable after another. */
struct gathering {
    struct mw_scan *scan;
    uint32_t node; /* 0 before the first */
    uint64_t start;
    uint64_t last_address;
};

/* `root.address` is that of the pointer, and `offset` its offset in a variable with a symbol. */
static void add_pointer(struct gathering *gathering, struct mw_root root, const char *symbol,
                        uint64_t offset, uint64_t pointer)
{
    struct mw_scan *scan = gathering->scan;
    const uint64_t address = root.address;
    root.address -= offset;
    if (!gathering->node || mw_root_at(scan, gathering->node)->module != root.module ||
        (symbol ? root.address != gathering->start
                : address - gathering->last_address > WIDEST_GAP)) {
        gathering->node = mw_scan_add_root(scan, root);
        gathering->start = root.address;
    }
    gathering->last_address = address;
    const uint64_t word = (address - gathering->start) / MW_WORD;
    /* A global is not stale, so even a pointer into the middle of a block is believed. */
    if (root.is_users)
        mw_graph_link(&scan->graph, gathering->node, mw_pointee_of(&scan->graph, pointer),
                      MW_POINTER, MW_VIA_OFFSET, word);
    else
        mw_link_pointer(scan, gathering->node, pointer,
                        !root.module || root.module->is_libc ? MW_STRAY : MW_LIBRARY_POINTER,
                        MW_VIA_OFFSET, word);
}

static void add_globals(struct mw_scan *scan)
{
    struct gathering gathering = {scan};
    struct mw_root root = {MW_ROOT_GLOBAL};
    mw_vec_each (pointer, &scan->global_pointers) {
        const struct mw_module *module = mw_module_at(scan->target, pointer->address);
        if (!module)
            continue;
        if (module != root.module)
            root = (struct mw_root){MW_ROOT_GLOBAL, .is_users = mw_is_users_module(scan, module),
                                    .module = module};
        root.address = pointer->address - module->bias;
        uint64_t offset = 0;
        const char *symbol =
            root.is_users ? mw_binary_variable_at(module->binary, root.address, &offset) : NULL;
        add_pointer(&gathering, root, symbol, offset, pointer->value);
    }
}

static uint64_t word_in(const struct mw_copy *copy, uint64_t address)
{
    uint64_t word = 0;
    const uint64_t offset = address - copy->address;
    if (offset < copy->bytes.size && copy->bytes.size - offset >= sizeof word)
        memcpy(&word, copy->bytes.bytes + offset, sizeof word);
    return word;
}

static void add_thread_locals(struct mw_scan *scan, const struct mw_thread_copy *thread)
{
    const struct mw_module *program = mw_module_at(scan->target, scan->target->program_address);
    const uint64_t own_start =
        thread->thread_pointer + (program ? program->thread_local_offset : 0);
    const uint64_t end = thread->thread_locals.address + thread->thread_locals.bytes.size;
    struct gathering gathering = {scan};
    for (uint64_t at = thread->thread_locals.address; at < end; at += MW_WORD) {
        const uint64_t pointer = word_in(&thread->thread_locals, at);
        if (!mw_pointee_of(&scan->graph, pointer))
            continue;
        struct mw_root root = {MW_ROOT_THREAD_LOCAL, .address = at};
        uint64_t offset = 0;
        const char *symbol = NULL;
        if (program && at - own_start < program->thread_local_size) {
            root = (struct mw_root){root.kind, .is_users = mw_is_users_module(scan, program),
                                    .module = program, .address = at - own_start};
            symbol = mw_binary_thread_local_at(program->binary, root.address, &offset);
        }
        add_pointer(&gathering, root, symbol, offset, pointer);
    }
}

static void add_locals(struct mw_scan *scan, const struct mw_copy *stack,
                       const struct mw_native_frame *frame, struct mw_root root,
                       const mw_locals *locals)
{
    uint32_t node = 0;
    mw_vec_each (local, locals) {
        if (local == locals->items || local->variable.name != local[-1].variable.name ||
            local->piece.offset <= local[-1].piece.offset)
            node = 0;
        for (uint64_t offset = 0; offset < mw_min(local->piece.size, stack->bytes.size);
             offset += MW_WORD) {
            const uint32_t to =
                mw_pointee_of(&scan->graph, mw_word_of_piece(scan->target, frame, root.module,
                                                             &local->piece, offset));
            if (to && !node) {
                root.is_users =
                    !mw_is_installed(&(struct mw_frame){.file = local->variable.file}) &&
                    !mw_matches_any(local->variable.file, MW_PATTERNS("/rustc/*", "/rust/*"));
                root.local =
                    memcpy(mw_zalloc(1, sizeof *root.local), &local->variable, sizeof *root.local);
                node = mw_scan_add_root(scan, root);
            }
            /* A local may not have been given its value yet. */
            mw_graph_link(&scan->graph, node, to, root.is_users ? MW_OPERAND : MW_INTERIOR,
                          MW_VIA_OFFSET, (local->piece.offset + offset) / MW_WORD);
        }
    }
}

static void add_frame(struct mw_scan *scan, const struct mw_copy *stack,
                      const struct mw_native_frame *frame, uint64_t end)
{
    const struct mw_module *module = mw_module_at(scan->target, frame->address);
    if (module && mw_equal(module->name, MW_PROBE_NAME))
        return;
    const struct mw_root root = {
        MW_ROOT_LOCAL, .is_users = module && mw_is_users_module(scan, module), .module = module,
        .address = module ? frame->address - module->bias : 0};
    mw_autovec mw_locals locals = {0};
    const bool has_locals = root.is_users && mw_list_locals(module->binary, root.address,
                                                            mw_scan_strings(scan), &locals);
    if (end != UINT64_MAX)
        add_locals(scan, stack, frame, root, &locals);

    const enum mw_doubt doubt = root.is_users && !has_locals ? MW_INTERIOR : MW_STRAY;
    const uint32_t rest = mw_scan_add_root(scan, root);
    const uint64_t start = mw_max(frame->registers.values[MW_SP], stack->address);
    for (uint64_t at = start; at < mw_min(end, stack->address + stack->bytes.size); at += MW_WORD)
        mw_link_pointer(scan, rest, word_in(stack, at), doubt, MW_VIA_NOTHING, 0);
    for (unsigned number = 0; number < MW_REGISTER_COUNT; number++)
        if (mw_register_is_known(&frame->registers, number))
            mw_link_pointer(scan, rest, frame->registers.values[number], doubt, MW_VIA_NOTHING, 0);
}

void mw_add_native_roots(struct mw_scan *scan)
{
    add_globals(scan);
    struct mw_native_stack stack = {0};
    mw_vec_each (thread, &scan->threads) {
        add_thread_locals(scan, thread);
        scan->target->stack = &thread->stack.bytes;
        scan->target->stack_start = thread->stack.address;
        mw_unwind(scan->target, thread->registers, &stack);
        mw_vec_each (frame, &stack.frames)
            add_frame(scan, &thread->stack, frame,
                      frame < mw_vec_last(&stack.frames) ? frame[1].registers.values[MW_SP]
                                                         : UINT64_MAX);
        scan->target->stack = NULL;
    }
    mw_vec_deinit(&stack.frames);
}
