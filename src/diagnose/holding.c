/* Who held the memory at the moment that matters? */
#include "diagnose/rules.h"
#include "evidence/names.h"

enum { LEAST_PERCENT = 10, MOST_TOLD = 2, MOSTLY_PERCENT = 80 };

void mw_add_holding(struct mw_buffer *out, const struct mw_place *place)
{
    const struct mw_holding *most = &place->largest_site;
    if (most->blocks < 2 || mw_percent(most->bytes, place->holding.bytes) < MOSTLY_PERCENT)
        most = &place->holding;
    mw_buffer_puts(out, mw_bytes(most->bytes));
    if (most->bytes >= MW_KIB)
        mw_buffer_printf(out, " (%s bytes)", mw_count(most->bytes));
    if (most->blocks > 1)
        mw_buffer_printf(out, " in %s blocks of %s%s", mw_count(most->blocks),
                         most->bytes % most->blocks ? "about " : "",
                         mw_bytes(most->bytes / most->blocks));
}

void mw_tell_holders(struct mw_diagnosis *diagnosis, const mw_places *places, uint64_t whole,
                     const char *when)
{
    size_t told = 0;
    mw_vec_each (place, places) {
        if (!place->frame || told == MOST_TOLD ||
            mw_percent(place->holding.bytes, whole) < LEAST_PERCENT)
            continue;
        const struct mw_holding *held = &place->holding;
        mw_autobuffer text = {0};
        if (held->blocks > 1)
            mw_buffer_printf(&text, "%s blocks of %s%s", mw_count(held->blocks),
                             held->bytes % held->blocks ? "about " : "",
                             mw_bytes(held->bytes / held->blocks));
        mw_add_finding(diagnosis, "holder", NULL, "%s from %s held %s %s, %.0f%% of what was live.",
                       text.bytes ?: "One block", mw_describe_frame(diagnosis, place->frame),
                       mw_bytes(held->bytes), when, mw_min(mw_percent(held->bytes, whole), 100));
        told++;
    }
}
