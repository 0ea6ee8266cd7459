#include "verdict/subjects.h"

#include "base/text.h"

struct mw_subjects mw_subjects_of(const struct mw_diagnosis *diagnosis,
                                  const struct mw_process *process, enum mw_moment moment,
                                  const char *wanted)
{
    const struct mw_domain *subject = mw_judgement_of(diagnosis, process)->subject;
    const struct mw_domain *heap = mw_process_domain(process, MW_HEAP);
    const struct mw_domain *other = mw_weightiest_domain(&diagnosis->blame, process, moment);
    const uint64_t heap_weight = other ? mw_weight_of(&diagnosis->blame, heap, moment) : 0;
    const uint64_t weight = mw_weight_of(&diagnosis->blame, other, moment);
    if (wanted)
        other = mw_equal(wanted, MW_HEAP) ? NULL : mw_process_domain(process, wanted);
    else if (subject && subject != heap)
        other = subject;
    else if (weight <= heap_weight / 5)
        other = NULL;
    if (!heap || !other)
        return (struct mw_subjects){{heap ?: other}, heap || other};
    const bool other_first = wanted || (subject ? subject != heap : weight > heap_weight);
    return (struct mw_subjects){{other_first ? other : heap, other_first ? heap : other}, 2};
}

bool mw_leads_with_check(const struct mw_diagnosis *diagnosis, const struct mw_process *process)
{
    const enum mw_verdict verdict = mw_judgement_of(diagnosis, process)->verdict;
    return process->check && !mw_ran_out(verdict) && verdict != MW_VERDICT_GROWING &&
           !mw_judgement_of(diagnosis, process)->is_about_resident;
}

struct mw_subjects mw_first_subjects_of(const struct mw_diagnosis *diagnosis,
                                        const struct mw_process *process, enum mw_moment moment,
                                        const char *wanted)
{
    if (!wanted && mw_leads_with_check(diagnosis, process))
        return (struct mw_subjects){0};
    const struct mw_subjects all = mw_subjects_of(diagnosis, process, moment, wanted);
    const struct mw_judgement *judgement = mw_judgement_of(diagnosis, process);
    if (wanted || all.count < 2 || !mw_is_notable(judgement->verdict))
        return all;
    return (struct mw_subjects){{judgement->subject ?: mw_process_domain(process, MW_HEAP)}, 1};
}

const char *mw_main_subject(const struct mw_diagnosis *diagnosis, const struct mw_process *process)
{
    const struct mw_domain *subject =
        mw_judgement_of(diagnosis, process)->subject
            ?: mw_subjects_of(diagnosis, process, MW_AT_PEAK, NULL).domains[0];
    return subject ? subject->name : MW_HEAP;
}
