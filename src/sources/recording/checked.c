#include "sources/recording/checked.h"

#include "base/text.h"
#include "symbols/demangle.h"

_Static_assert((int)MW_STILL_REACHABLE == MW_REACHABLE && (int)MW_INDIRECTLY_LOST == MW_INDIRECT,
               "the kinds are in one order");

/* With the function that was called as its innermost frame. */
static mw_stack stack_of(struct mw_image *image, uint32_t site,
                         const char function[static MW_SYMBOL_SIZE])
{
    if (site == MW_NO_SITE)
        return 0;
    mw_autofree char *symbol = mw_format("%.*s", MW_SYMBOL_SIZE, function);
    struct mw_frame hook = {.role = MW_ROLE_HOOK};
    mw_demangle_into(image->stacks, symbol, &hook);
    const mw_stack caller = mw_image_stack(image, site);
    return *symbol ? mw_stack_push(image->stacks, caller, mw_intern_frame(image->stacks, &hook))
                   : caller;
}

static const char *detail_of(struct mw_stacks *stacks, const struct mw_ledger_misuse *record)
{
    static const char *const places[] = {[MW_ON_STACK] = "on the stack",
                                         [MW_IN_STATIC_DATA] = "in a program's static data",
                                         [MW_UNMAPPED] = "not mapped",
                                         [MW_THROUGH_POISON] =
                                             "one that was read from a freed block",
                                         [MW_ELSEWHERE] = "in no block"};
    mw_autobuffer text = {0};
    mw_buffer_printf(&text, "Address %#lx is ", (unsigned long)record->address);
    if (record->place > MW_IN_FREED_BLOCK) {
        mw_buffer_puts(&text, places[mw_min(record->place, MW_ELSEWHERE)]);
        return record->kind == MW_OVERLAP ? NULL : mw_intern(stacks, text.bytes);
    }
    const bool is_before = record->offset < 0;
    const bool is_after = !is_before && (uint64_t)record->offset >= record->block_size &&
                          record->kind >= MW_STRAY_WRITE;
    const uint64_t distance = is_before
                                  ? -(uint64_t)record->offset
                                  : (uint64_t)record->offset - (is_after ? record->block_size : 0);
    if (distance > is_before)
        mw_buffer_printf(&text, "%s byte%s %s", mw_count(distance), mw_plural(distance),
                         is_before  ? "before"
                         : is_after ? "after"
                                    : "inside");
    else
        mw_buffer_puts(&text, is_before  ? "just before"
                              : is_after ? "just after"
                                         : "at the start of");
    mw_buffer_printf(&text, " a %sblock of %s", record->place == MW_IN_FREED_BLOCK ? "freed " : "",
                     mw_exact(record->block_size));
    return mw_intern(stacks, text.bytes);
}

static const char *function_of(const struct mw_stacks *stacks, mw_stack stack)
{
    const char *name = mw_frame_at(stacks, stacks->nodes.items[stack].frame)->function ?: "?";
    return mw_starts_with(name, "operator ")
               ? (strstr(name, "new") ? (strchr(name, '[') ? "new[]" : "new")
                  : strchr(name, '[') ? "delete[]"
                                      : "delete")
               : name;
}

static void describe(struct mw_stacks *stacks, const struct mw_ledger_misuse *record,
                     struct mw_misuse *misuse)
{
    const bool is_freed = record->place == MW_IN_FREED_BLOCK || record->place == MW_THROUGH_POISON;
    const char *const access = is_freed                            ? "use-after-free"
                               : record->place == MW_IN_LIVE_BLOCK ? "overflow"
                                                                   : NULL;
    const char *function = function_of(stacks, misuse->stack);
    switch (record->kind) {
    case MW_DOUBLE_FREE:
    case MW_INVALID_FREE:
        misuse->kind = record->kind == MW_DOUBLE_FREE ? "double-free" : "invalid-free";
        misuse->message = mw_intern_format(
            stacks, "%s %s", record->kind == MW_DOUBLE_FREE ? "A second" : "An invalid", function);
        break;
    case MW_MISMATCHED_FREE:
        misuse->kind = "mismatched-free";
        misuse->message = mw_intern_format(stacks, "A block from %s was given to %s",
                                           function_of(stacks, misuse->allocated), function);
        break;
    case MW_STRAY_WRITE:
        misuse->kind = access ?: "overflow";
        misuse->message = is_freed ? "A write to a block after it was freed"
                                   : "A write outside a block that was allocated";
        misuse->is_late = true;
        misuse->freed = misuse->freed ?: misuse->stack;
        misuse->stack = is_freed ? misuse->freed : misuse->allocated;
        break;
    case MW_OVERLAP:
        misuse->kind = "overlap";
        misuse->message = mw_intern_format(stacks, "The two sides of a %s of %s overlap", function,
                                           mw_exact(record->length));
        break;
    case MW_BAD_BUFFER:
        misuse->kind = "syscall-param";
        misuse->message = record->length
                              ? mw_intern_format(stacks, "%s was given a buffer of %s", function,
                                                 mw_exact(record->length))
                              : mw_intern_format(stacks, "%s was given a bad address", function);
        break;
    default:
        misuse->kind = access ?: record->kind == MW_BAD_WRITE ? "invalid-write" : "invalid-read";
        misuse->message = record->place == MW_THROUGH_POISON ? "An invalid access"
                          : record->kind == MW_BAD_WRITE     ? "An invalid write"
                                                             : "An invalid read";
        misuse->stack = stacks->nodes.items[misuse->stack].caller;
    }
    misuse->kind = mw_intern(stacks, misuse->kind);
    misuse->message = mw_intern(stacks, misuse->message);
}

static void read_misuses(struct mw_image *image, struct mw_check *check)
{
    const struct mw_ledger_misuse *records = (const void *)image->ledger.misuses.bytes;
    for (size_t i = 0; i < image->ledger.misuses.size / sizeof *records; i++) {
        const struct mw_ledger_misuse *record = &records[i];
        struct mw_misuse misuse = {
            .detail = detail_of(image->stacks, record),
            .times = record->times,
            .stack = stack_of(image, record->site, record->function),
            .allocated = stack_of(image, record->allocation_site, record->allocator),
            .freed =
                record->free_site == MW_NO_SITE ? 0 : mw_image_stack(image, record->free_site)};
        describe(image->stacks, record, &misuse);
        mw_vec_push(&check->misuses, misuse);
    }
}

/* Each thread has a table with an entry for every library that has thread-local data, so also for
 * ours. */
static uint64_t probes_share(const struct mw_stacks *stacks, mw_stack stack)
{
    enum { DEEPEST = 2, ENTRY_SIZE = 16 };
    for (int depth = 0; stack && depth < DEEPEST;
         depth++, stack = stacks->nodes.items[stack].caller)
        for (mw_frame_id id = stacks->nodes.items[stack].frame; id;
             id = mw_frame_at(stacks, id)->inlined_into)
            if (mw_matches_any(mw_frame_at(stacks, id)->function,
                               MW_PATTERNS("allocate_dtv", "*_dl_allocate_tls")))
                return ENTRY_SIZE;
    return 0;
}

static int worst_first(const void *a, const void *b)
{
    const struct mw_leak *one = a;
    const struct mw_leak *other = b;
    return mw_compare(one->kind, other->kind) ?: mw_compare(other->bytes, one->bytes) ?: mw_compare(one->stack, other->stack);
}

static int by_stack(const void *a, const void *b)
{
    const struct mw_leak *one = a;
    const struct mw_leak *other = b;
    return mw_compare(one->kind, other->kind) ?: mw_compare(one->stack, other->stack);
}

static void read_leaks(struct mw_image *image, struct mw_check *check)
{
    const struct mw_ledger_leak *records = (const void *)image->ledger.leaks.bytes;
    for (size_t i = 0; i < image->ledger.leaks.size / sizeof *records; i++) {
        const struct mw_ledger_leak *record = &records[i];
        const uint64_t ours =
            mw_equal(record->allocator, "calloc")
                ? probes_share(image->stacks, mw_image_stack(image, record->site)) * record->blocks
                : 0;
        mw_vec_push(&check->leaks,
                    {record->kind % MW_LEAK_KIND_COUNT, mw_rest(record->bytes, ours),
                     record->blocks, .stack = stack_of(image, record->site, record->allocator)});
    }
    mw_vec_sort(&check->leaks, by_stack);
    memset(check->totals, 0, sizeof check->totals);
    size_t count = 0;
    mw_vec_each (leak, &check->leaks) {
        check->totals[leak->kind] += leak->bytes;
        check->exit_bytes += leak->bytes;
        if (count && by_stack(leak, &check->leaks.items[count - 1]) == 0) {
            check->leaks.items[count - 1].bytes += leak->bytes;
            check->leaks.items[count - 1].blocks += leak->blocks;
        } else {
            check->leaks.items[count++] = *leak;
        }
    }
    check->leaks.count = count;
    mw_vec_sort(&check->leaks, worst_first);
    check->has_totals = true;
}

void mw_read_check(struct mw_image *image)
{
    const struct mw_ledger_check *source = image->ledger.check;
    if (!source)
        return;
    struct mw_check *check = image->process->check = mw_check_create();
    check->finished = source->has_tried;
    check->guarded_calls = source->guards ? source->guarded_calls : MW_UNKNOWN;
    check->search_time = source->search_time;
    check->unlisted_errors = source->unlisted_errors;
    read_misuses(image, check);
    if (source->has_searched)
        read_leaks(image, check);
    mw_suppress(image->reader->suppressions, image->stacks, check);
    if (source->has_bypass)
        mw_evidence_gap(
            image->reader->evidence, "deep-binding", NULL,
            "%s has loaded a library with RTLD_DEEPBIND. Blocks that it frees can look lost, and "
            "invalid frees and overflows of live blocks can go unseen.",
            image->process->program ?: "A program");
}
