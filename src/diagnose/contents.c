/* What filled the memory when a request failed, and who made the request? */
#include "diagnose/rules.h"

enum { LEAST_PERCENT = 10 };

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

static void tell_recorded_caller(struct mw_diagnosis *diagnosis, const struct mw_oom *oom)
{
    const struct mw_place place = mw_place_of(&diagnosis->blame, NULL, oom->stack);
    const char *text = mw_describe_place(diagnosis, &place);
    const char *source = text == mw_describe_frame(diagnosis, place.frame)
                             ? mw_frame_at(diagnosis->blame.stacks, place.frame)->source
                             : NULL;
    if (place.frame)
        mw_add_finding(diagnosis, "failing-call", NULL, "The failing call came from %s%s%.200s",
                       text, source ? ": " : ".", source ?: "");
}

static void tell_recorded(struct mw_diagnosis *diagnosis, const struct mw_oom *oom)
{
    const enum mw_verdict verdict = diagnosis->process->verdict;
    mw_autobuffer holes = {0};
    if (verdict == MW_VERDICT_FRAGMENTED)
        mw_add_freer(diagnosis, &holes, &oom->contents, "The holes were left by");
    if (holes.size)
        mw_add_finding(diagnosis, "holes", NULL, "%s", holes.bytes);
    if (verdict != MW_VERDICT_RETAINED)
        tell_recorded_caller(diagnosis, oom);

    mw_places places = mw_places_of(&diagnosis->blame, &oom->holders);
    if (verdict != MW_VERDICT_OVERSIZED)
        mw_tell_holders(diagnosis, &places, oom->in_use_bytes, "then");
    mw_vec_deinit(&places);
    const struct mw_live_buffer *top = oom->contents.buffers.items;
    if (oom->contents.buffers.count && top->label)
        mw_add_finding(diagnosis, "largest-buffers", NULL, "The largest live buffer, of %s, is %s.",
                       mw_bytes(top->bytes), top->label);
    if (verdict == MW_VERDICT_RETAINED)
        tell_recorded_caller(diagnosis, oom);
}

void mw_tell_contents(struct mw_diagnosis *diagnosis, const struct mw_oom *oom)
{
    if (!diagnosis->process->log_format) {
        tell_recorded(diagnosis, oom);
        return;
    }
    tell_sizes(diagnosis, oom);
    tell_plan(diagnosis, oom);
    tell_caller(diagnosis, oom);
}
