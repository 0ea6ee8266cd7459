/* Which memory of a process an answer shows. The reports only lay it out. */
#pragma once

#include "verdict/diagnosis.h"

struct mw_subjects {
    const struct mw_domain *domains[2]; /* the heap and one other, the more important first */
    size_t count;
};

/* `wanted` is the name of a domain that the user has asked for, or NULL. */
struct mw_subjects mw_subjects_of(const struct mw_diagnosis *diagnosis,
                                  const struct mw_process *process, enum mw_moment moment,
                                  const char *wanted);

/* Those for the first screen. A fault leaves room for one domain, and a check for none. */
struct mw_subjects mw_first_subjects_of(const struct mw_diagnosis *diagnosis,
                                        const struct mw_process *process, enum mw_moment moment,
                                        const char *wanted);

/* A checker's results fill the first screen, unless memory ran out or grew. */
bool mw_leads_with_check(const struct mw_diagnosis *diagnosis, const struct mw_process *process);

/* The name of the one domain to open with. */
const char *mw_main_subject(const struct mw_diagnosis *diagnosis, const struct mw_process *process);
