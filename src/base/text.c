#include "base/text.h"

#include <fnmatch.h>

/* Nearly all patterns have only literal text and "*", which this matches faster than fnmatch. */
static bool matches(const char *text, const char *pattern)
{
    for (; *pattern != '*'; pattern++, text++) {
        if (*pattern == '?' || *pattern == '[')
            return fnmatch(pattern, text, FNM_NOESCAPE) == 0;
        if (*pattern != *text || !*text)
            return *pattern == *text;
    }
    if (!*++pattern)
        return true;
    if (strchr("*?[", *pattern))
        return fnmatch(pattern - 1, text, FNM_NOESCAPE) == 0;
    for (; (text = strchr(text, *pattern)); text++)
        if (matches(text, pattern))
            return true;
    return false;
}

bool mw_matches_any(const char *text, const char *const *patterns)
{
    for (; text && patterns && *patterns; patterns++)
        if (matches(text, *patterns))
            return true;
    return false;
}
