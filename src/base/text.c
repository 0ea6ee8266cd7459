#include "base/text.h"

#include <fnmatch.h>

/* Most patterns fail within their first letters, which is cheaper to see than to ask fnmatch. */
static bool could_match(const char *text, const char *pattern)
{
    while (*pattern && *pattern == *text)
        pattern++, text++;
    return *pattern == '*' || *pattern == '?' || *pattern == '[' || (!*pattern && !*text);
}

bool mw_matches_any(const char *text, const char *const *patterns)
{
    for (; text && patterns && *patterns; patterns++)
        if (could_match(text, *patterns) && fnmatch(*patterns, text, FNM_NOESCAPE) == 0)
            return true;
    return false;
}
