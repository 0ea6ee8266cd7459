/* Which of several processes, or of a process's domains, matter most. */
#pragma once

#include "model/evidence.h"

typedef MW_VEC(const struct mw_domain *) mw_domain_list;
typedef MW_VEC(const struct mw_process *) mw_process_list;

/* Makes bytes in different domains comparable. A pool says more about the program than the device
 * around it does, and that more than the host, so the inner domain's bytes count for more. */
uint64_t mw_domain_weigh(const struct mw_domain *domain, uint64_t bytes);

/* The largest first. Domains that never held anything are left out. */
mw_domain_list mw_domains_by_peak(const struct mw_process *process);
mw_process_list mw_processes_by_peak(const struct mw_evidence *evidence);

/* The process that does the work: the main one, unless another has over twice its memory, as a
 * launcher's child has. NULL if there are none. */
const struct mw_process *mw_leading_process(const struct mw_evidence *evidence);

/* A pid means the process's last program; a name, the largest process that has it; "#N", the Nth in
 * the list; and "rank:N", that rank's largest. NULL if there is none. */
const struct mw_process *mw_process_named(const struct mw_evidence *evidence, const char *name);
