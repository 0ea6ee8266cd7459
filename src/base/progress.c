#include "base/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"

static uint64_t next_time; /* of the next update; 0 if progress is not shown */
static int shown_width;

void mw_progress_begin(void)
{
    next_time = isatty(STDERR_FILENO) ? mw_now() + 500 * MW_MILLISECOND : 0;
}

void mw_progress(const char *doing, uint64_t done, uint64_t total)
{
    if (!next_time || mw_now() < next_time)
        return;
    next_time = mw_now() + 100 * MW_MILLISECOND;
    int width = fprintf(stderr, "\rmemwhy: %-24s %3.0f%%", doing, mw_percent(done, total));
    shown_width = mw_max(shown_width, width);
}

void mw_progress_end(void)
{
    if (shown_width)
        fprintf(stderr, "\r%*s\r", shown_width, "");
    next_time = 0;
    shown_width = 0;
}
