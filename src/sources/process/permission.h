/* Why the kernel has refused to let us read or stop a process, and what helps. */
#pragma once

#include "sources/process/task.h"

/* A clause, to be freed. `failure` is the errno value. */
char *mw_explain_refusal(const struct mw_task *task, int failure);
