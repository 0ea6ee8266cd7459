#include "verdict/thread_words.h"

#include "model/names.h"
#include "verdict/waits.h"

void mw_add_thread(struct mw_buffer *out, const struct mw_diagnosis *diagnosis,
                   const struct mw_thread *thread)
{
    mw_buffer_printf(out, "%s %u", out->size ? "thread" : "Thread", mw_thread_label(thread));
    if (diagnosis->process && thread->process != diagnosis->process)
        mw_buffer_printf(out, " of process %u", thread->process->pid);
}

void mw_add_object(struct mw_buffer *out, const struct mw_diagnosis *diagnosis,
                   const struct mw_thread *thread)
{
    if (thread->wait == MW_WAIT_JOIN && thread->holder) {
        mw_add_thread(out, diagnosis, thread->holder);
        mw_buffer_puts(out, " to end");
    } else if (thread->lock_name &&
               (thread->wait == MW_WAIT_MUTEX || thread->wait == MW_WAIT_RWLOCK)) {
        mw_buffer_printf(out, "the lock %s", thread->lock_name);
    } else if (thread->sighting.object) {
        mw_buffer_printf(out, "%s (%s)", mw_wait_object(thread->wait), thread->sighting.object);
    } else {
        mw_buffer_puts(out, mw_wait_object(thread->wait));
    }
}

void mw_add_doing(struct mw_buffer *out, const struct mw_diagnosis *diagnosis,
                  const struct mw_thread *thread, bool is_one)
{
    if (thread->wait) {
        mw_buffer_puts(out, is_one ? "waits for " : "wait for ");
        mw_add_object(out, diagnosis, thread);
    } else if (thread->process->threads->source == MW_FROM_LOG) {
        mw_buffer_puts(out, is_one ? "shows no wait" : "show no wait");
    } else {
        const char *verb = thread->process->threads->source == MW_FROM_CORE
                               ? (is_one ? "was" : "were")
                           : is_one ? "is"
                                    : "are";
        mw_buffer_printf(out, "%s %s", verb, mw_is_stopped(thread) ? "stopped" : "running");
    }
}

void mw_add_holder(struct mw_buffer *out, const struct mw_diagnosis *diagnosis,
                   const struct mw_thread *thread)
{
    const struct mw_sighting *sighting = &thread->sighting;
    if (!mw_waits_for_lock(thread))
        return;
    if (sighting->owner == MW_OWNER_IN_PARENT) {
        mw_buffer_printf(out, ". Thread %u of the parent held it at the fork", sighting->owner_tid);
    } else if (sighting->owner == MW_OWNER_ENDED) {
        mw_buffer_printf(out,
                         sighting->owner_tid ? ". Its owner, thread %u, has ended"
                                             : ". Its owner has ended",
                         sighting->owner_tid);
        if (thread->process->forked || thread->process->threads->source == MW_FROM_CORE)
            mw_buffer_puts(out, " or was left behind by fork");
    } else if (sighting->motion == MW_MOVES && !sighting->wait) {
        mw_buffer_puts(out, ", by spinning; no owner is recorded");
    } else if (sighting->motion == MW_MOVES) {
        mw_buffer_puts(out, ", but that passes");
    } else if (thread->holder) {
        mw_buffer_puts(out, ", which ");
        mw_add_thread(out, diagnosis, thread->holder);
        mw_buffer_puts(out, thread->holder_is_inferred ? " seems to hold" : " holds");
    } else if (sighting->owner) {
        mw_buffer_printf(out, ", which thread %u%s holds", sighting->owner_tid,
                         sighting->is_shared && !thread->breaks_cycle ? " of another process" : "");
    } else if (sighting->readers) {
        mw_buffer_puts(out, ", which is held for reading; readers leave no record");
    } else {
        mw_buffer_puts(out, thread->process->threads->source == MW_FROM_LOG
                                ? "; the log does not show who holds it"
                                : "; no owner is recorded");
    }
}

static mw_frame_id origin_of(const struct mw_blame *blame, const struct mw_waiter *waiter,
                             mw_frame_id place)
{
    mw_frame_id own = 0;
    mw_frame_id own_python = 0;
    mw_frame_id python = 0;
    for (size_t at = waiter->frames.count; at-- > waiter->caller;) {
        const mw_frame_id frame = waiter->frames.items[at];
        const bool is_own = mw_blame_class(blame, frame) == MW_CLASS_USER;
        const bool is_python = mw_frame_at(blame->stacks, frame)->language == MW_LANGUAGE_PYTHON;
        own = is_own ? frame : own;
        python = is_python ? frame : python;
        own_python = is_own && is_python ? frame : own_python;
    }
    const mw_frame_id origin = own_python ?: python ?: own;
    return origin == place ? 0 : origin;
}

struct mw_whereabouts mw_whereabouts_of(const struct mw_blame *blame,
                                        const struct mw_thread *thread)
{
    struct mw_waiter waiter = mw_waiter_of(blame, thread);
    struct mw_whereabouts found = {0};
    for (size_t at = waiter.caller; at < waiter.frames.count && !found.place; at++) {
        const mw_frame_id frame = waiter.frames.items[at];
        if (mw_blame_class(blame, frame) <= MW_CLASS_RUNTIME ||
            mw_blame_is_in(blame, frame, MW_INTERPRETER))
            continue;
        const struct mw_component *component = mw_blame_component(blame, frame);
        if (found.library && (!component || component->name != found.library->name))
            break;
        found.library = component;
        if (!found.library || mw_frame_at(blame->stacks, frame)->function)
            found.place = frame;
    }
    if (thread->process->threads->source != MW_FROM_LOG)
        found.origin = origin_of(blame, &waiter, found.place);
    mw_vec_deinit(&waiter.frames);
    return found;
}

void mw_add_whereabouts(struct mw_buffer *out, struct mw_diagnosis *diagnosis,
                        const struct mw_thread *thread)
{
    const struct mw_whereabouts found = mw_whereabouts_of(&diagnosis->blame, thread);
    if (found.library)
        mw_buffer_printf(out, " in %s", found.library->name);
    if (found.library && found.place) {
        mw_buffer_puts(out, " (");
        mw_add_short_name(out, mw_frame_at(diagnosis->blame.stacks, found.place)->function ?: "?");
        mw_buffer_puts(out, ")");
    } else if (found.place) {
        mw_buffer_printf(out, " in %s", mw_describe_frame(diagnosis, found.place));
    }
    if (found.origin)
        mw_buffer_printf(out, ", called from %s", mw_describe_frame(diagnosis, found.origin));
}

void mw_quote_lines(struct mw_diagnosis *diagnosis, const struct mw_thread *thread)
{
    const struct mw_whereabouts found = mw_whereabouts_of(&diagnosis->blame, thread);
    struct mw_finding *finding = mw_vec_last(&diagnosis->evidence->findings);
    finding->lines[0] = found.place;
    finding->lines[1] = found.origin;
}
