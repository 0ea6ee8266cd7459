#include "probe/check/state.h"

struct mw_checker mw_checker;
