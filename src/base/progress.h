/* A progress line on standard error. It appears only on a terminal, and only once the work has
 * taken half a second. */
#pragma once

#include "base/compiler.h"

void mw_progress_begin(void);
void mw_progress(const char *doing, uint64_t done, uint64_t total);
void mw_progress_end(void);
