/* What holds the peak? */
#include "analysis/places.h"
#include "base/units.h"
#include "model/names.h"
#include "verdict/rules.h"

void mw_ask_peak(struct mw_diagnosis *diagnosis)
{
    const struct mw_process *process = mw_evidence_focus(diagnosis->evidence);
    const struct mw_domain *domain = process->subject && process->subject->pool
                                         ? process->subject
                                         : mw_process_domain(process, MW_HEAP);
    if (!domain)
        return;
    uint64_t peak = domain->usage.at[MW_AT_PEAK].bytes;
    mw_autobuffer owner = {0};
    mw_places places = mw_places_find(&diagnosis->blame, domain, MW_AT_PEAK);
    if (places.count) {
        mw_buffer_printf(&owner, " %.0f%% of that came from ",
                         mw_percent(places.items[0].holding.bytes, peak));
        mw_add_frame(&owner, mw_frame_at(&diagnosis->evidence->stacks, places.items[0].frame));
        mw_buffer_puts(&owner, ".");
    }
    mw_vec_deinit(&places);
    mw_add_finding(diagnosis, MW_PEAK_FINDING,
                   "to lower the peak, start with the sites that held the most at that moment.",
                   "The %s%s of %s peaked at %s after %s.%s", domain->name,
                   domain->pool ? " memory" : "", process->program ?: "the program", mw_bytes(peak),
                   mw_time(domain->peak_time), mw_buffer_text(&owner));
}
