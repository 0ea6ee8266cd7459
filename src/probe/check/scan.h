/* The search for leaks, with Memcheck's four classes. */
#pragma once

#include "probe/check/threads.h"

/* Also checks every red zone and the quarantine. The other threads are stopped. */
MW_MUST_CHECK bool mw_scan(const struct mw_stopped_thread *threads, bool for_leaks);
