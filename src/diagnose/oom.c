/* Why did a request fail? */
#include "base/text.h"
#include "diagnose/rules.h"

/* What a GPU's driver takes for a process beside the pool, at most. */
#define CONTEXT_BYTES (3 * MW_GIB / 2)

enum { FULL_PERCENT = 97, MANY_BUFFERS = 16, LEAST_PERCENT = 10, MOST_NEIGHBOURS = 3 };

/* What follows from the source's figures. Any may be MW_UNKNOWN. */
struct balance {
    uint64_t idle;      /* in the pool, but free */
    uint64_t unclaimed; /* what the pool could still have taken */
    uint64_t free;      /* both */
    uint64_t others;    /* held by other processes */
    bool others_inferred;
};

static uint64_t or_zero(uint64_t figure)
{
    return mw_known(figure) ? figure : 0;
}

static struct balance balance_of(const struct mw_oom *oom)
{
    const uint64_t held = mw_known(oom->held_bytes) ? oom->held_bytes : oom->in_use_bytes;
    struct balance balance = {
        .idle = mw_rest(oom->held_bytes, oom->in_use_bytes),
        .unclaimed = mw_min(mw_rest(oom->limit_bytes, held), oom->device_free_bytes),
    };
    if (!mw_known(balance.unclaimed) && mw_known(oom->held_bytes))
        balance.unclaimed = 0; /* whatever its limit, the pool would have grown if it could */
    balance.free = mw_known(oom->in_use_bytes) && mw_known(balance.unclaimed)
                       ? or_zero(balance.idle) + balance.unclaimed
                       : MW_UNKNOWN;
    const uint64_t taken = mw_rest(oom->device_bytes, oom->device_free_bytes);
    balance.others_inferred = !mw_known(oom->process_bytes);
    balance.others = balance.others_inferred
                         ? mw_rest(mw_rest(taken, oom->held_bytes), CONTEXT_BYTES)
                         : mw_rest(taken, oom->process_bytes);
    return balance;
}

static enum mw_verdict verdict_of(const struct mw_oom *oom, const struct balance *balance)
{
    const uint64_t request = oom->requested_bytes;
    if (!mw_known(request))
        return MW_VERDICT_UNKNOWN;
    if (mw_known(oom->limit_bytes) ? request > oom->limit_bytes : request >= UINT64_C(1) << 60)
        return MW_VERDICT_OVERSIZED;
    if (!mw_known(balance->free))
        return MW_VERDICT_UNKNOWN;
    if (oom->limit_bytes == oom->device_bytes &&
        or_zero(balance->others) >= oom->device_bytes / 4 &&
        or_zero(balance->others) + balance->free >= request)
        return MW_VERDICT_OTHER_PROCESS;
    if (balance->free < request ||
        mw_percent(oom->in_use_bytes, oom->in_use_bytes + balance->free) >= FULL_PERCENT)
        return MW_VERDICT_RETAINED;
    if (or_zero(balance->idle) >= request || balance->unclaimed < request)
        return MW_VERDICT_FRAGMENTED;
    /* The pool was allowed to grow. If the device's figures are not given, it must have refused. */
    if (mw_known(oom->device_free_bytes))
        return MW_VERDICT_UNKNOWN;
    return mw_known(oom->held_bytes) ? MW_VERDICT_OTHER_PROCESS : MW_VERDICT_FRAGMENTED;
}

static bool has_many_alike(const struct mw_oom *oom)
{
    const struct mw_size_class *top = oom->sizes.items;
    return oom->sizes.count && top->count >= MANY_BUFFERS && top->bytes > oom->in_use_bytes / 2;
}

static const char *advice_for(const struct mw_oom *oom, enum mw_verdict verdict)
{
    switch (verdict) {
    case MW_VERDICT_OVERSIZED:
        return oom->limit_bytes < or_zero(oom->device_bytes)
                   ? "raise the memory fraction, or do this step in smaller pieces."
                   : "do this step in smaller pieces, or check the shapes that go into it: "
                     "freeing other memory cannot help.";
    case MW_VERDICT_OTHER_PROCESS:
        return "see who else is on the device (nvidia-smi, rocm-smi). End those processes, or "
               "choose another device with CUDA_VISIBLE_DEVICES.";
    case MW_VERDICT_FRAGMENTED:
        return oom->supplier == MW_TORCH
                   ? "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, and keep shapes the "
                     "same from step to step."
               : oom->supplier == MW_BFC
                   ? "make large, long-lived buffers first, or use the driver's allocator: "
                     "TF_GPU_ALLOCATOR=cuda_malloc_async, XLA_PYTHON_CLIENT_ALLOCATOR=platform."
                   : "make large, long-lived blocks first.";
    case MW_VERDICT_RETAINED:
        if (has_many_alike(oom))
            return "find what keeps those results alive. Under a garbage collector a small handle "
                   "can pin a large device buffer: release them explicitly or collect sooner.";
        return "if it fails in the first steps, use a smaller batch or model. If it fails later, "
               "look for results that are kept from step to step.";
    default:
        return oom->supplier == MW_BFC && !mw_known(oom->in_use_bytes)
                   ? "run it again with TF_CPP_MIN_LOG_LEVEL=0, and keep the allocator's whole "
                     "dump."
                   : NULL;
    }
}

static const char *conclusion_for(const struct mw_oom *oom, enum mw_verdict verdict)
{
    switch (verdict) {
    case MW_VERDICT_RETAINED:
        return oom->supplier == MW_BFC     ? "live buffers fill the pool"
               : oom->supplier == MW_TORCH ? "live tensors leave no room"
                                           : "live blocks fill the memory";
    case MW_VERDICT_FRAGMENTED:
        return "enough is free, but not in one piece";
    case MW_VERDICT_OVERSIZED:
        return "one request exceeds the whole limit";
    case MW_VERDICT_OTHER_PROCESS:
        return "other processes hold the memory";
    default:
        return "the figures do not say why";
    }
}

static void add_request(struct mw_buffer *out, const struct mw_oom *oom)
{
    mw_buffer_puts(out, "A request");
    if (mw_known(oom->requested_bytes))
        mw_buffer_printf(out, " for %s", mw_bytes(oom->requested_bytes));
    if (oom->shape)
        mw_buffer_printf(out, ", of shape %s,", oom->shape);
    if (oom->operation)
        mw_buffer_printf(out, " by %s", oom->operation);
    mw_buffer_puts(out, " failed");
    if (oom->in_use_bytes == oom->held_bytes && mw_known(oom->held_bytes) &&
        (!mw_known(oom->limit_bytes) ||
         oom->limit_bytes - oom->limit_bytes / 1000 <= oom->held_bytes))
        mw_buffer_printf(out, " with all %s in use", mw_bytes(oom->in_use_bytes));
    else if (mw_known(oom->in_use_bytes) && mw_known(oom->limit_bytes))
        mw_buffer_printf(out, " with %s of %s in use", mw_bytes(oom->in_use_bytes),
                         mw_bytes(oom->limit_bytes));
    else if (mw_known(oom->in_use_bytes))
        mw_buffer_printf(out, " with %s in use", mw_bytes(oom->in_use_bytes));
    else if (mw_known(oom->limit_bytes))
        mw_buffer_printf(out, " under a limit of %s", mw_bytes(oom->limit_bytes));
    mw_buffer_puts(out, ".");
}

static void add_free_space(struct mw_buffer *out, const struct mw_oom *oom,
                           const struct balance *balance, enum mw_verdict verdict)
{
    if (!mw_known(balance->free) || verdict == MW_VERDICT_OVERSIZED)
        return;
    if (mw_known(oom->device_free_bytes) && mw_known(balance->idle))
        mw_buffer_printf(out, " The device had %s free, and the cache %s%s.",
                         mw_bytes(oom->device_free_bytes), mw_bytes(balance->idle),
                         balance->idle >= oom->requested_bytes ? ", in pieces that do not fit"
                                                               : "");
    else if (mw_known(oom->device_free_bytes))
        mw_buffer_printf(out, " The device had %s free.", mw_bytes(oom->device_free_bytes));
    else if (verdict == MW_VERDICT_OTHER_PROCESS)
        mw_buffer_printf(out,
                         " The pool stopped at %s, short of its limit, so the device seems to "
                         "have had no more to give.",
                         mw_bytes(oom->held_bytes));
    else if (!balance->idle)
        mw_buffer_puts(out, " Nothing is fragmented.");
    else if (mw_known(oom->requested_bytes) && balance->free < oom->requested_bytes)
        mw_buffer_printf(out, " Only %s was free.", mw_bytes(balance->free));
    else if (mw_known(oom->largest_free_bytes))
        mw_buffer_printf(out, " %s was free, but the largest hole is %s.", mw_bytes(balance->free),
                         mw_bytes(oom->largest_free_bytes));
    else
        mw_buffer_printf(out, " %s was free%s.", mw_bytes(balance->free),
                         mw_known(oom->requested_bytes) ? ", so it must lie in smaller pieces"
                                                        : "");
}

static void add_doubt(struct mw_buffer *out, const struct mw_oom *oom)
{
    if (!mw_known(oom->requested_bytes))
        mw_buffer_puts(out, " The log does not give its size.");
    else if (mw_known(oom->in_use_bytes) && mw_known(oom->device_free_bytes))
        mw_buffer_puts(out, " That should have been enough: another process may have taken it at "
                            "that moment, or the driver could not give it in one piece.");
    else
        mw_buffer_printf(out, " The log does not say %s.",
                         mw_known(oom->in_use_bytes) ? "what the limit was"
                                                     : "how much was in use");
    size_t free_cells = 0;
    for (const char *cell = oom->bar; cell && *cell; cell++)
        free_cells += *cell == '_';
    if (oom->bar && !mw_known(oom->in_use_bytes))
        mw_buffer_printf(out, " By its bar, about %zu%% of the pool was free.", free_cells);
}

static void tell_others(struct mw_diagnosis *diagnosis, const struct mw_oom *oom,
                        const struct balance *balance)
{
    if (!mw_known(balance->others) ||
        mw_percent(balance->others, oom->device_bytes) < LEAST_PERCENT)
        return;
    mw_autobuffer list = {0};
    for (size_t i = 0; i < mw_min(oom->neighbours.count, MOST_NEIGHBOURS); i++)
        mw_buffer_printf(&list, "%s pid %u with %s", i ? "," : ":", oom->neighbours.items[i].pid,
                         mw_bytes(oom->neighbours.items[i].bytes));
    if (balance->others_inferred)
        mw_add_finding(diagnosis, "other-process", NULL,
                       "%s of the device is in use outside this allocator, most likely by other "
                       "processes%s.",
                       mw_bytes(balance->others + CONTEXT_BYTES), mw_buffer_text(&list));
    else
        mw_add_finding(diagnosis, "other-process", NULL, "Other processes hold %s of the device%s.",
                       mw_bytes(balance->others), mw_buffer_text(&list));
}

/* Of equal sizes an input says least: it would be live in any case. */
static const struct mw_planned_buffer *find_in_plan(const struct mw_oom *oom, uint64_t bytes)
{
    const struct mw_planned_buffer *found = NULL;
    mw_vec_each (buffer, &oom->plan)
        if (buffer->shape &&
            mw_max(buffer->bytes, bytes) - mw_min(buffer->bytes, bytes) <= bytes / 200 &&
            (!found || (found->use == MW_INPUT && buffer->use != MW_INPUT)))
            found = buffer;
    return found;
}

static const char *role_of(const struct mw_planned_buffer *buffer)
{
    static const char *const roles[] = {[MW_BUFFER] = "a buffer",
                                        [MW_INPUT] = "an input",
                                        [MW_OUTPUT] = "an output",
                                        [MW_TEMPORARY] = "a temporary"};
    return roles[buffer->use];
}

static void tell_sizes(struct mw_diagnosis *diagnosis, const struct mw_oom *oom)
{
    const uint64_t whole = mw_known(oom->held_bytes) ? oom->held_bytes : oom->limit_bytes;
    const struct mw_size_class *top = oom->sizes.items;
    if (!oom->sizes.count || !mw_known(whole) || mw_percent(top->bytes, whole) < LEAST_PERCENT)
        return;
    const uint64_t each = top->bytes / top->count;
    mw_add_finding(diagnosis, "largest-buffers", NULL,
                   "%s buffer%s of %s%s hold%s %s, %.0f%% of the pool.", mw_count(top->count),
                   mw_plural(top->count), top->exact ? "" : "about ", mw_bytes(each),
                   top->count == 1 ? "s" : "", mw_bytes(top->bytes),
                   mw_min(mw_percent(top->bytes, whole), 100));
    const struct mw_planned_buffer *buffer = find_in_plan(oom, each);
    if (buffer)
        mw_add_finding(diagnosis, "buffer-shape", NULL,
                       "That is the size of %s, %s of the computation that failed.", buffer->shape,
                       role_of(buffer));
}

static void tell_plan(struct mw_diagnosis *diagnosis, const struct mw_oom *oom)
{
    if (!mw_known(oom->planned_bytes) ||
        (mw_known(oom->limit_bytes) &&
         mw_percent(oom->planned_bytes, oom->limit_bytes) < LEAST_PERCENT))
        return;
    mw_autobuffer text = {0};
    mw_buffer_printf(&text, "The computation needs %s in all%s.", mw_bytes(oom->planned_bytes),
                     oom->planned_bytes > oom->limit_bytes ? ", which is more than the limit" : "");
    const struct mw_planned_buffer *top = oom->plan.items;
    if (oom->plan.count)
        mw_buffer_printf(&text, " Its largest buffer is %s of %s%s%s%s%s.", role_of(top),
                         mw_bytes(top->bytes), top->shape ? ", " : "", top->shape ?: "",
                         top->frame ? ", from " : "",
                         top->frame ? mw_describe_frame(diagnosis, top->frame) : "");
    mw_add_finding(diagnosis, "computation", NULL, "%s", text.bytes);
}

/* The user's own line, or else the innermost that is not the framework's. */
static void tell_caller(struct mw_diagnosis *diagnosis, const struct mw_oom *oom)
{
    mw_frame_list frames = {0};
    mw_stack_unfold(diagnosis->blame.stacks, oom->stack, &frames);
    mw_frame_id own = 0;
    mw_frame_id library = 0;
    mw_vec_each (frame, &frames) {
        if (mw_blame_class(&diagnosis->blame, *frame) == MW_CLASS_USER)
            own = own ?: *frame;
        else if (!own && !mw_blame_component(&diagnosis->blame, *frame))
            library = library ?: *frame;
    }
    const mw_frame_id caller = own ?: library ?: frames.count ? frames.items[0] : 0;
    mw_vec_deinit(&frames);
    if (!caller)
        return;
    const char *source = mw_frame_at(diagnosis->blame.stacks, caller)->source;
    mw_add_finding(diagnosis, "failing-call", NULL, "The failing call came from %s%s%s%s%.200s",
                   mw_describe_frame(diagnosis, caller), own && library ? ", through " : "",
                   own && library ? mw_describe_frame(diagnosis, library) : "", source ? ": " : ".",
                   source ?: "");
}

static void tell_warning(struct mw_diagnosis *diagnosis, const struct mw_oom *oom)
{
    mw_conclude(diagnosis, MW_VERDICT_UNKNOWN, "Memory ran short on %s, but nothing failed",
                oom->memory ?: "a device");
    mw_add_finding(diagnosis, "retry-warning",
                   "nothing needs fixing, though it may run faster with more memory free.",
                   "The allocator turned down %s optional request%s %s %s. That is not a failure: "
                   "the caller carries on without the memory.",
                   mw_count(oom->times), mw_plural(oom->times), oom->times > 1 ? "of up to" : "for",
                   mw_bytes(oom->requested_bytes));
}

void mw_ask_oom(struct mw_diagnosis *diagnosis)
{
    const struct mw_oom *oom = diagnosis->process->oom;
    if (oom->recovered) {
        tell_warning(diagnosis, oom);
        return;
    }
    const struct balance balance = balance_of(oom);
    const enum mw_verdict verdict = verdict_of(oom, &balance);
    mw_conclude(diagnosis, verdict, "Out of memory%s%s: %s", oom->memory ? " on " : "",
                oom->memory ?: "", conclusion_for(oom, verdict));
    mw_autobuffer text = {0};
    add_request(&text, oom);
    add_free_space(&text, oom, &balance, verdict);
    if (verdict == MW_VERDICT_UNKNOWN)
        add_doubt(&text, oom);
    mw_add_finding(diagnosis, verdict ? mw_verdict_name(verdict) : "failed-allocation",
                   advice_for(oom, verdict), "%s", text.bytes);

    tell_others(diagnosis, oom, &balance);
    if (verdict == MW_VERDICT_FRAGMENTED &&
        mw_percent(oom->in_use_bytes, oom->in_use_bytes + balance.free) >= 100 - LEAST_PERCENT)
        mw_add_finding(diagnosis, "retained", NULL,
                       "Live memory takes %.0f%% of what there is, so using less would help too.",
                       mw_percent(oom->in_use_bytes, oom->in_use_bytes + balance.free));
    tell_sizes(diagnosis, oom);
    tell_plan(diagnosis, oom);
    tell_caller(diagnosis, oom);
}
