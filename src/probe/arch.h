#pragma once

#ifdef __x86_64__
#include "probe/arch/x86_64.h"
#else
#error "the probe has no file in probe/arch for this processor"
#endif
