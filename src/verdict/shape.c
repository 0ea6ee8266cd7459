/* What shape does memory have over time, and who makes it so? */
#include "analysis/growth.h"
#include "base/text.h"
#include "verdict/place_words.h"
#include "verdict/rules.h"
#include "verdict/words.h"

struct subject {
    struct mw_diagnosis *diagnosis;
    const struct mw_process *process;
    const struct mw_domain *domain;
    const char *where; /* " in cuda:0", or nothing for the host */
    struct mw_profile profile;
    uint64_t peak;
    enum mw_verdict verdict; /* if nothing grows */
    mw_places places;        /* at the peak */
};

static uint64_t bytes_in_tick(const struct subject *subject, const struct mw_tick *tick,
                              mw_frame_id frame)
{
    const struct mw_blame *blame = &subject->diagnosis->blame;
    uint64_t bytes = 0;
    for (size_t i = 0; tick && i < MW_TICK_SHARES && tick->shares[i].bytes; i++)
        if (mw_same_place(blame->stacks,
                          mw_place_of(blame, subject->domain, tick->shares[i].stack).frame, frame))
            bytes += tick->shares[i].bytes;
    return bytes;
}

/* Of the ticks that name their sites, the one that is nearest to the baseline. */
static const struct mw_tick *baseline_tick(const struct subject *subject)
{
    const uint64_t level = subject->profile.baseline;
    const struct mw_tick *best = NULL;
    uint64_t least = (subject->peak - mw_min(level, subject->peak)) / 2;
    mw_vec_each (tick, &subject->domain->timeline) {
        const uint64_t distance = mw_max(tick->bytes, level) - mw_min(tick->bytes, level);
        if (tick->shares[0].bytes && distance < least)
            best = tick, least = distance;
    }
    return best;
}

/* The place that is furthest above what it held at the baseline. NULL if there are none. */
static const struct mw_place *find_riser(const struct subject *subject)
{
    enum { MOST_PLACES = 32 };
    const struct mw_tick *before = baseline_tick(subject);
    const struct mw_place *riser = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < mw_min(subject->places.count, MOST_PLACES); i++) {
        const struct mw_place *place = &subject->places.items[i];
        const uint64_t rise =
            mw_rest(place->holding.bytes, bytes_in_tick(subject, before, place->frame));
        if (rise > most && mw_frame_at(subject->diagnosis->blame.stacks, place->frame)->role !=
                               MW_ROLE_PLACEHOLDER)
            riser = place, most = rise;
    }
    return riser;
}

static void add_share(struct mw_buffer *out, const struct subject *subject,
                      const struct mw_place *place)
{
    uint64_t whole = 0;
    mw_vec_each (any, &subject->places)
        whole += any->holding.bytes;
    mw_buffer_printf(out, "%.0f%% of the peak, %s, came through %s",
                     mw_percent(place->holding.bytes, whole), mw_bytes(place->holding.bytes),
                     mw_describe_frame(subject->diagnosis, place->frame));
}

static double part_of_run(const struct subject *subject, uint64_t from, uint64_t to)
{
    return mw_percent(to - from, subject->process->end_time - subject->process->start_time);
}

static void tell_baseline(const struct subject *subject)
{
    const struct mw_tick *tick = baseline_tick(subject);
    const mw_frame_id frame =
        tick ? mw_place_of(&subject->diagnosis->blame, subject->domain, tick->shares[0].stack).frame
             : 0;
    if (frame && subject->profile.baseline)
        mw_add_finding(
            subject->diagnosis, "baseline", NULL,
            "Under it lies a baseline of %s, of which %s is from %s.",
            mw_bytes(subject->profile.baseline),
            mw_bytes(mw_min(bytes_in_tick(subject, tick, frame), subject->profile.baseline)),
            mw_describe_frame(subject->diagnosis, frame));
    else if (subject->profile.baseline)
        mw_add_finding(subject->diagnosis, "baseline", NULL, "Under it lies a baseline of %s.",
                       mw_bytes(subject->profile.baseline));
}

static void tell_spike(const struct subject *subject)
{
    const struct mw_profile *profile = &subject->profile;
    const struct mw_place *riser = find_riser(subject);
    mw_conclude(subject->diagnosis, subject->verdict, "The peak of %s%s is %s",
                mw_bytes(subject->peak), subject->where,
                profile->given_back ? "a short spike" : "a sharp rise at the end");
    mw_autobuffer text = {0};
    if (subject->process->has.timeline)
        mw_buffer_printf(&text, "It comes after %s", mw_time(subject->domain->peak_time));
    else
        mw_buffer_printf(&text, "The %s %.0f%% into the run and lasts for %.0f%% of it",
                         profile->given_back ? "spike comes" : "rise comes",
                         part_of_run(subject, subject->process->start_time, profile->start_time),
                         mw_max(part_of_run(subject, profile->start_time, profile->end_time), 1));
    if (riser) {
        mw_buffer_puts(&text, ". ");
        add_share(&text, subject, riser);
    }
    mw_add_finding(subject->diagnosis, "spike",
                   "to lower the peak, do that step in smaller pieces, or free each buffer before "
                   "making the next.",
                   "%s%s.", text.bytes,
                   !profile->given_back ? ""
                   : riser              ? ", and was given back"
                                        : ", and is given back");
    if (profile->spikes > 1)
        mw_add_finding(subject->diagnosis, "spike", NULL, "It is one of %zu such spikes.",
                       profile->spikes);
    tell_baseline(subject);
}

static void tell_largest_place(const struct subject *subject)
{
    mw_autobuffer text = {0};
    const struct mw_place *top = subject->places.items;
    if (subject->places.count)
        add_share(&text, subject,
                  top + (subject->places.count > 1 &&
                         mw_frame_at(subject->diagnosis->blame.stacks, top->frame)->role ==
                             MW_ROLE_PLACEHOLDER));
    if (text.size && !subject->process->has.timeline) /* else the peak's finding says it */
        mw_add_finding(subject->diagnosis, "holder", NULL, "%s.", text.bytes);
}

static void tell_plateau(const struct subject *subject)
{
    const double reached =
        part_of_run(subject, subject->process->start_time, subject->profile.start_time);
    mw_conclude(subject->diagnosis, subject->verdict,
                "Memory%s climbs %sto about %s and stays there", subject->where,
                reached < 25 ? "early " : "", mw_bytes(subject->peak));
    if (!subject->process->has.timeline)
        mw_add_finding(
            subject->diagnosis, "plateau", NULL,
            "It is a plateau: near its peak after %.0f%% of the run, and level from then on, as a "
            "pool that keeps its blocks is, or data loaded at the start. A leak would go on "
            "climbing.",
            mw_max(reached, 1));
    else
        mw_add_finding(subject->diagnosis, "plateau", NULL,
                       "It is a plateau from %s on, as a pool or a full cache is.",
                       mw_time(subject->profile.start_time));
    tell_largest_place(subject);
}

static void add_grower(struct mw_buffer *out, const struct subject *subject, mw_frame_id frame)
{
    const struct mw_place *place = frame ? NULL : find_riser(subject);
    mw_autovec mw_places at_end = {0};
    if (frame && subject->process->has.timeline)
        at_end = mw_places_find(&subject->diagnosis->blame, subject->domain, MW_AT_END);
    /* The domain's peak may have come before the growth, whose top may include temporaries. */
    const mw_places *lists[] = {&subject->places, &at_end};
    for (size_t i = 0; frame && i < mw_countof(lists); i++)
        mw_vec_each (other, lists[i])
            if (mw_same_place(subject->diagnosis->blame.stacks, other->frame, frame) &&
                other->holding.bytes >= subject->profile.top / 8 * 7 &&
                (!place || other->largest_site.bytes > place->largest_site.bytes))
                place = other;
    frame = place ? place->frame : frame;
    const char *name = frame ? mw_describe_frame(subject->diagnosis, frame) : "";
    const char *whole = place ? mw_describe_place(subject->diagnosis, place) : name;
    mw_buffer_puts(out, whole);
    if (place) {
        mw_buffer_puts(out, whole == name ? " has gathered " : ", has gathered ");
        mw_add_holding(out, place);
    }
    mw_buffer_puts(out, place ? ". " : frame ? " keeps what it allocates. " : "");
}

/* The highest value since the growth began, which is lower than the peak if that came before. */
static uint64_t top_of_growth(const struct subject *subject)
{
    if (subject->domain->peak_time >= subject->profile.start_time)
        return subject->peak;
    uint64_t top = subject->domain->usage.at[MW_AT_END].bytes;
    mw_vec_each (tick, &subject->domain->timeline)
        if (tick->time >= subject->profile.end_time)
            top = mw_max(top, tick->bytes);
    return mw_max(top, subject->profile.top);
}

static void tell_growth(const struct subject *subject, mw_frame_id frame)
{
    const struct mw_profile *profile = &subject->profile;
    const enum mw_clock clock = subject->process->clock;
    const uint64_t span = mw_max(profile->end_time - profile->start_time, 1);
    mw_conclude(subject->diagnosis, MW_VERDICT_GROWING, "Memory%s grows steadily, up to %s",
                subject->where, mw_bytes(top_of_growth(subject)));
    mw_autobuffer text = {0};
    add_grower(&text, subject, frame);
    if (clock == MW_NANOSECONDS)
        mw_buffer_printf(
            &text, "It grows by %s a second, from %s into the run.",
            mw_bytes((uint64_t)((double)(profile->top - profile->baseline) * 1e9 / (double)span)),
            mw_time(profile->start_time));
    else
        mw_buffer_printf(&text, "It grows by %s in %s.", mw_bytes(profile->top - profile->baseline),
                         mw_clock_time(clock, span));
    const bool is_python =
        subject->places.count &&
        mw_frame_at(subject->diagnosis->blame.stacks, frame ?: subject->places.items[0].frame)
                ->language == MW_LANGUAGE_PYTHON;
    mw_add_finding(subject->diagnosis, "growth",
                   is_python && mw_equal(subject->domain->name, MW_MMAP)
                       ? "these are arenas of small Python objects; --python-objects shows the "
                         "line that made each."
                       : "unless that is meant, find what keeps those blocks alive.",
                   "%s", text.bytes);
}

static void tell_level(const struct subject *subject)
{
    mw_conclude(subject->diagnosis, subject->verdict,
                subject->profile.median && subject->profile.shape != MW_GROWTH
                    ? "Memory%s peaks at %s, with no steady growth"
                    : "Memory%s peaks at %s",
                subject->where, mw_bytes(subject->peak));
    if (subject->profile.median)
        mw_add_finding(subject->diagnosis, "baseline", NULL,
                       "For half of the run it is at or under %s.",
                       mw_bytes(subject->profile.median));
    tell_largest_place(subject);
}

/* A recording shows all of a run, unless something was missed or the program crashed. */
static enum mw_verdict verdict_without_growth(const struct mw_diagnosis *diagnosis)
{
    const struct mw_process *process = diagnosis->process;
    bool is_whole =
        process->has.ending && process->ending != MW_SIGNALED &&
        (process->ending != MW_ENDED || process != diagnosis->evidence->processes.items);
    if (process->threads && mw_so_far(diagnosis)->headline) /* this keeps the stall's verdict */
        return MW_VERDICT_CLEAN;
    mw_vec_each (gap, &diagnosis->evidence->gaps)
        is_whole &= !mw_matches_any(gap->kind, MW_PATTERNS("incomplete", "own-allocator"));
    return is_whole ? MW_VERDICT_CLEAN : MW_VERDICT_UNKNOWN;
}

static const struct mw_domain *main_domain(const struct mw_diagnosis *diagnosis)
{
    const struct mw_domain *heap = mw_process_domain(diagnosis->process, MW_HEAP);
    uint64_t weight;
    const struct mw_domain *other =
        mw_weightiest_domain(diagnosis->blame.stacks, diagnosis->process, MW_AT_PEAK, &weight);
    return heap && weight > heap->usage.at[MW_AT_PEAK].bytes ? other : heap;
}

void mw_ask_shape(struct mw_diagnosis *diagnosis)
{
    const struct mw_process *process = diagnosis->process;
    const struct mw_growth growth = mw_find_growth(&diagnosis->blame, process);
    const struct mw_domain *domain = growth.domain ?: main_domain(diagnosis);
    if (!domain || (process->check && mw_so_far(diagnosis)->headline && !growth.domain))
        return;
    struct subject subject = {diagnosis,
                              process,
                              domain,
                              domain->pool ? mw_say(diagnosis, " in %s", domain->name) : "",
                              growth.domain ? growth.profile
                                            : mw_profile_of(&domain->timeline, process->start_time,
                                                            process->end_time, false),
                              domain->usage.at[MW_AT_PEAK].bytes,
                              verdict_without_growth(diagnosis),
                              mw_places_find(&diagnosis->blame, domain, MW_AT_PEAK)};
    mw_findings *findings = &diagnosis->findings;
    const size_t first = findings->count;
    const bool has_verdict = mw_so_far(diagnosis)->headline;
    const bool is_slight = process->has.timeline && subject.peak < MW_MIB;
    if (!has_verdict)
        mw_so_far(diagnosis)->subject = domain;
    if (growth.domain)
        tell_growth(&subject, growth.frame);
    else if (is_slight)
        mw_conclude(diagnosis, subject.verdict, "Memory stays small");
    else if (subject.profile.shape == MW_SPIKE)
        tell_spike(&subject);
    else if (subject.profile.shape == MW_PLATEAU)
        tell_plateau(&subject);
    else
        tell_level(&subject);
    for (size_t at = first; at < findings->count && process->has.timeline; at++)
        findings->items[at].is_detail = has_verdict;
    if (!process->has.timeline && !subject.places.count && subject.peak)
        mw_add_gap(diagnosis,
                   "Give memwhy the massif.out file, or record the program with `memwhy run`.",
                   "The %s alone cannot say who holds it.",
                   domain->timeline.count > 1 ? "graph" : "total");
    mw_vec_deinit(&subject.places);
}
