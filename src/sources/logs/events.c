#include "sources/logs/events.h"

#include "base/text.h"

enum { MOST_EVENTS = 10000 };

struct mw_process *mw_events_add(struct mw_events *events, const char *format, const char *label,
                                 uint64_t line)
{
    if (events->all.count == MOST_EVENTS) {
        mw_evidence_gap(events->evidence, "incomplete", NULL,
                        "The log has more than %s events; the later ones were not read.",
                        mw_count(MOST_EVENTS));
        return NULL;
    }
    struct mw_process *process = mw_zalloc(1, sizeof *process);
    process->log_format = format;
    process->log_label = label;
    process->log_line = line;
    return *mw_vec_push(&events->all, process);
}

enum gravity {
    FAILURE,
    KILL,
    SIZED_FAILURE,
    BARE_FAILURE,
    CHECK,
    THREADS,
    PROFILE,
    WARNING,
    NOTHING
};

static enum gravity gravity_of(const struct mw_process *event)
{
    const struct mw_failure *failure = event->failure;
    if (failure && failure->recovered)
        return WARNING;
    if (failure)
        return mw_known(failure->in_use_bytes) ||
                       (mw_known(failure->requested_bytes) && mw_known(failure->limit_bytes))
                   ? FAILURE
               : mw_known(failure->requested_bytes) ? SIZED_FAILURE
                                                    : BARE_FAILURE;
    if (event->kill)
        return event->pid ? KILL : BARE_FAILURE;
    return event->check           ? CHECK
           : event->threads       ? THREADS
           : event->domains.count ? PROFILE
                                  : NOTHING;
}

static int by_gravity(const void *a, const void *b)
{
    const struct mw_process *one = *(struct mw_process *const *)a;
    const struct mw_process *other = *(struct mw_process *const *)b;
    return mw_compare(gravity_of(one), gravity_of(other))
               ?: mw_compare(one->log_line, other->log_line);
}

void mw_events_finish(struct mw_events *events)
{
    mw_vec_sort(&events->all, by_gravity);
    mw_vec_each (event, &events->all) {
        if (gravity_of(*event) == NOTHING)
            mw_process_deinit(*event);
        else
            mw_vec_push(&events->evidence->processes, **event);
        free(*event);
    }
    mw_vec_deinit(&events->all);
}
