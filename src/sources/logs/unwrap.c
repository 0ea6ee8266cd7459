/* The second step of tidying: lines that a terminal has broken at its margin, or a mail program
 * at the last space before it. Only the lengths of the lines show that this has happened. */
#include "base/utf8.h"
#include "sources/logs/tidy.h"

enum { NARROWEST = 40, WIDEST_USUAL = 132, WIDEST = 320, TAB = 8, FEW_LINES = 4 };

static size_t width_of(const char *text)
{
    return mw_utf8_width(text, strlen(text));
}

/* As a terminal shows it. */
static size_t columns_of(const char *text)
{
    size_t columns = 0;
    for (; *text; text++)
        columns += *text == '\t' ? TAB - columns % TAB : !mw_utf8_continues(*text);
    return columns;
}

/* A rule across the page is as wide as it by design. */
static bool is_rule(const char *text)
{
    return !text[strspn(text, "-=")];
}

static const char *joint_at_word(size_t margin, const char *line, const char *next)
{
    const size_t size = strlen(line);
    const size_t width = width_of(line);
    const size_t next_word = strcspn(next, " \t");
    if (!next_word || columns_of(line) + 1 + next_word <= margin)
        return NULL;
    const char *space = strrchr(line, ' ');
    const size_t last_word = space ? strlen(space + 1) : size;
    const bool word_was_split = width == margin && last_word + next_word > margin;
    const bool at_hyphen = size > 1 && line[size - 1] == '-' && isalpha((uint8_t)line[size - 2]);
    return !last_word || word_was_split || at_hyphen ? "" : " ";
}

const char *mw_wrapping_joint(struct mw_wrapping wrapping, const char *line, const char *next)
{
    if (!wrapping.width || is_rule(line))
        return NULL;
    if (wrapping.at_words)
        return joint_at_word(wrapping.width, line, next);
    return strlen(line) == wrapping.width || width_of(line) == wrapping.width ||
                   columns_of(line) == wrapping.width
               ? ""
               : NULL;
}

static size_t count_joints(const struct mw_rough_lines *lines, struct mw_wrapping wrapping)
{
    size_t count = 0;
    for (size_t i = 1; i < lines->all.count; i++)
        count += !lines->all.items[i].opens &&
                 mw_wrapping_joint(wrapping, lines->text.bytes + lines->all.items[i - 1].offset,
                                   lines->text.bytes + lines->all.items[i].offset);
    return count;
}

struct mw_wrapping mw_wrapping_guess(const struct mw_rough_lines *lines)
{
    /* By width. A single word may be longer than the margin, so it does not count. */
    size_t all[WIDEST + 2] = {0};
    size_t continued[WIDEST + 2] = {0};
    size_t unexplained = 0;
    mw_vec_each (line, &lines->all) {
        const char *text = lines->text.bytes + line->offset;
        const size_t width = mw_min(width_of(text), WIDEST + 1);
        unexplained += !line->opens;
        all[width] += strchr(mw_skip_blanks(text), ' ') != NULL;
        continued[width] += line < mw_vec_last(&lines->all) && !line[1].opens && !is_rule(text);
    }

    /* The margin is the greatest width, apart from some prose around the log. */
    size_t margin = 0;
    size_t longer = all[WIDEST + 1];
    size_t broken = 0;
    for (size_t width = WIDEST; width >= NARROWEST; longer += all[width--]) {
        if (!all[width] && !continued[width])
            continue;
        if ((!longer && all[width]) || (continued[width] > broken && continued[width] > 4 * longer))
            margin = width;
        broken += continued[width];
    }

    const struct mw_wrapping hard = {margin, false};
    const struct mw_wrapping soft = {margin, true};
    const size_t hard_joints = count_joints(lines, hard);
    const size_t soft_joints = count_joints(lines, soft);
    /* Some line is always the longest. For one alone to count, the margin must be a usual one and
     * nearly every other line accounted for. */
    if (mw_max(hard_joints, soft_joints) <
        (unexplained > FEW_LINES || (margin > WIDEST_USUAL && lines->all.count > 2) ? 2 : 1))
        return (struct mw_wrapping){0};
    return hard_joints * 4 >= soft_joints * 3 ? hard : soft;
}
