#include "base/text.h"

#include <fnmatch.h>

bool mw_matches_any(const char *text, const char *const *patterns)
{
    for (; text && patterns && *patterns; patterns++)
        if (fnmatch(*patterns, text, FNM_NOESCAPE) == 0)
            return true;
    return false;
}
