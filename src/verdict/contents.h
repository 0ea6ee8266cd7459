/* What filled the memory when a request failed, and who made the request? */
#pragma once

#include "verdict/diagnosis.h"

void mw_tell_contents(struct mw_diagnosis *diagnosis, const struct mw_failure *failure);
