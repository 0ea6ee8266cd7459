/* What `memwhy check` adds to the probe's start. */
#pragma once

#include "base/compiler.h"

void mw_check_init(void);                /* once, while there is one thread */
MW_MUST_CHECK bool mw_check_reset(void); /* for each image */
