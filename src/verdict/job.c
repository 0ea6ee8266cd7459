/* Which rank of a job failed first or stands out, and what makes the difference? */
#include <ctype.h>

#include "analysis/changes.h"
#include "analysis/ranks.h"
#include "verdict/rules.h"

static const char *name_of(struct mw_diagnosis *diagnosis, const struct mw_process *process,
                           bool opens_sentence)
{
    mw_autobuffer name = {0};
    mw_add_member_name(&name, process);
    if (opens_sentence && process->rank)
        name.bytes[0] = (char)toupper(name.bytes[0]);
    return mw_intern(&diagnosis->evidence->stacks, name.bytes);
}

static void tell_failure(struct mw_diagnosis *diagnosis, const mw_members *members,
                         const struct mw_member *first)
{
    size_t others = 0;
    uint64_t lead = UINT64_MAX;
    mw_vec_each (member, members) {
        if (member->failed && member != first) {
            others++;
            lead = mw_min(lead, member->failure_date - first->failure_date);
        }
    }
    const struct mw_process *process = first->failed;
    mw_autobuffer text = {0};
    mw_buffer_printf(&text, "%s (pid %u%s%s) ", name_of(diagnosis, process, true), process->pid,
                     process->host ? " on " : "", process->host ?: "");
    if (mw_is_failure(process->verdict) || process->verdict == MW_VERDICT_OOM_KILLED)
        mw_buffer_puts(&text, "ran out of memory");
    else
        mw_add_ending(&text, process);
    mw_buffer_printf(&text, " after %s", mw_time(first->failure_date - process->date));
    if (others)
        mw_buffer_printf(&text, "; %s more failed, from %s later.", mw_count(others),
                         mw_time(lead));
    else
        mw_buffer_puts(&text, "; no other failed.");
    mw_add_finding(diagnosis, "first-failure", NULL, "%s", text.bytes);
}

static void tell_contrast(struct mw_diagnosis *diagnosis, struct mw_contrast contrast)
{
    const struct mw_domain *odd = mw_domain_like(contrast.odd, contrast.domain);
    const struct mw_domain *typical = mw_domain_like(contrast.typical, contrast.domain);
    mw_autobuffer text = {0};
    mw_buffer_printf(&text, "%s peaks at %s in %s, against %s for the median, %s.",
                     name_of(diagnosis, contrast.odd, true), mw_bytes(mw_peak_of(odd)), odd->name,
                     mw_bytes(mw_peak_of(typical)), name_of(diagnosis, contrast.typical, false));
    mw_changes changes = mw_changes_find(&diagnosis->blame, typical, odd, MW_AT_PEAK);
    const struct mw_change *top = changes.count && changes.items->frame ? changes.items : NULL;
    if (top) {
        const struct mw_place place = mw_place_of(&diagnosis->blame, odd, top->stack);
        diagnosis->process = (struct mw_process *)contrast.odd;
        mw_buffer_printf(
            &text, " %s of the difference comes from %s.",
            mw_bytes(mw_min((uint64_t)top->growth, mw_peak_of(odd) - mw_peak_of(typical))),
            mw_describe_place(diagnosis, &place));
        diagnosis->process = NULL;
    }
    mw_add_finding(diagnosis, "odd-one-out", NULL, "%s", text.bytes);
    mw_vec_last(&diagnosis->evidence->findings)->lines[0] = top ? top->frame : 0;
    mw_vec_deinit(&changes);
}

static void tell_alike(struct mw_diagnosis *diagnosis, const mw_members *members)
{
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    mw_vec_each (member, members) {
        least = mw_min(least, mw_process_peak(member->process));
        most = mw_max(most, mw_process_peak(member->process));
    }
    mw_add_finding(diagnosis, "peers", NULL, "No %s stands out: the %s peak at %s to %s.",
                   members->items->process->rank ? "rank" : "recording", mw_count(members->count),
                   mw_bytes(least), mw_bytes(most));
}

void mw_ask_job(struct mw_diagnosis *diagnosis)
{
    struct mw_evidence *evidence = diagnosis->evidence;
    mw_members members = mw_members_find(evidence);
    if (!members.count)
        return;
    const struct mw_member *first = mw_first_failure(&members);
    struct mw_contrast contrast = mw_members_contrast(&members, first ? first->process : NULL);
    const bool is_of_failed = first && contrast.odd;
    if (first && !contrast.odd)
        contrast = mw_members_contrast(&members, NULL);
    if (first)
        tell_failure(diagnosis, &members, first);
    if (contrast.odd)
        tell_contrast(diagnosis, contrast);
    else
        tell_alike(diagnosis, &members);

    const struct mw_process *subject = first ? first->failed : contrast.odd;
    /* Doubt about ranks that were only ended along with it does not outweigh it. */
    if (subject && (subject->verdict == evidence->verdict || evidence->verdict <= MW_VERDICT_CLEAN))
        evidence->focus = subject;
    const struct mw_process *focus = evidence->focus;
    if (focus->headline && (focus->rank || focus->source) &&
        (focus == subject || focus->verdict > MW_VERDICT_CLEAN)) {
        evidence->verdict =
            first && focus->verdict == MW_VERDICT_CLEAN ? MW_VERDICT_UNKNOWN : focus->verdict;
        const char *role = focus != subject ? "" : first ? " failed first" : " stands out";
        const bool tells_more = focus->verdict > MW_VERDICT_CLEAN || is_of_failed;
        evidence->headline =
            mw_intern_format(&evidence->stacks, "%s%s %s %s%s%s", name_of(diagnosis, focus, true),
                             role, *role ? "among" : "of", mw_count(members.count),
                             tells_more ? ". " : "", tells_more ? focus->headline : "");
    }
    evidence->peer = contrast.typical;
    mw_vec_deinit(&members);
}
