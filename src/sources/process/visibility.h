/* Whether another process can use a file of ours. It may have another root folder, or belong to
 * another user if memwhy runs as root. */
#pragma once

#include "base/error.h"
#include "sources/process/task.h"

/* `mode` is as for access(). */
MW_MUST_CHECK struct mw_error *mw_check_visible(const struct mw_task *task, const char *path,
                                                int mode);

/* Lets it add files to the folder and use those that are there, but not replace them. */
MW_MUST_CHECK struct mw_error *mw_share_folder(const struct mw_task *task, const char *folder);
