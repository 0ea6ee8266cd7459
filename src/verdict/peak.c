/* What holds the peak? */
#include "verdict/place_words.h"
#include "verdict/rules.h"

void mw_ask_peak(struct mw_diagnosis *diagnosis)
{
    const struct mw_process *process = diagnosis->focus;
    const struct mw_domain *subject = mw_judgement_of(diagnosis, process)->subject;
    const struct mw_domain *domain =
        subject && subject->pool ? subject : mw_process_domain(process, MW_HEAP);
    if (!domain || !process->has.timeline || process->check)
        return;
    const uint64_t peak = mw_peak_of(domain);
    mw_autovec mw_places places = mw_places_find(&diagnosis->blame, domain, MW_AT_PEAK);
    const char *largest = !places.count ? ""
                                        : mw_say(diagnosis, " %.0f%% of that came from %s.",
                                                 mw_percent(places.items->holding.bytes, peak),
                                                 mw_describe_frame(diagnosis, places.items->frame));
    mw_add_finding(diagnosis, MW_PEAK_FINDING,
                   "to lower the peak, start with the sites that held the most at that moment.",
                   "The %s%s of %s peaked at %s after %s.%s", domain->name,
                   domain->pool ? " memory" : "", process->program ?: "the program", mw_bytes(peak),
                   mw_time(domain->peak_time), largest);
}
