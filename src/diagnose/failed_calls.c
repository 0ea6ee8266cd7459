/* Did an allocation call fail? */
#include "base/units.h"
#include "diagnose/rules.h"
#include "evidence/names.h"
#include "evidence/places.h"

static void add_failure(struct mw_diagnosis *diagnosis, const struct mw_process *process,
                        const struct mw_domain *domain)
{
    const struct mw_failure *failure = &domain->latest_failure;
    mw_frame_id frame = mw_place_of(&diagnosis->blame, domain, failure->stack).frame;
    if (!frame)
        return; /* the allocator's own mapping: the heap call that needed it tells more */
    mw_autobuffer place = {0};
    mw_add_frame(&place, mw_frame_at(&diagnosis->evidence->stacks, frame));
    mw_autobuffer others = {0};
    if (domain->failure_count > 1)
        mw_buffer_printf(&others, " It was the last of %s failures.",
                         mw_count(domain->failure_count));
    mw_add_finding(diagnosis, "failed-allocation", NULL,
                   "A request for %s failed in %s (pid %u) at %s, with %s live in its %s.%s",
                   mw_bytes(failure->requested_bytes), process->program ?: "?", process->pid,
                   place.bytes, mw_bytes(failure->live_bytes), domain->name,
                   mw_buffer_text(&others));
}

void mw_ask_failed_calls(struct mw_diagnosis *diagnosis)
{
    mw_vec_each (domain, &diagnosis->process->domains)
        if (domain->failure_count)
            add_failure(diagnosis, diagnosis->process, domain);
}
