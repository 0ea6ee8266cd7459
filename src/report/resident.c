/* What resident memory consists of, as text. */
#include "report/parts.h"
#include "report/printer.h"

enum { COLUMNS = 4 };

/* The parts that are not empty, the largest first. Returns their number. */
static size_t rank_parts(const struct mw_survey *survey, enum mw_part ret[static MW_PART_COUNT])
{
    size_t count = 0;
    for (enum mw_part part = 0; part < MW_PART_COUNT; part++) {
        if (!survey->parts[part])
            continue;
        size_t at = count++;
        for (; at && survey->parts[ret[at - 1]] < survey->parts[part]; at--)
            ret[at] = ret[at - 1];
        ret[at] = part;
    }
    return count;
}

void mw_print_largest_parts(struct mw_printer *printer, const struct mw_survey *survey, size_t most)
{
    enum mw_part ranked[MW_PART_COUNT];
    const size_t count = rank_parts(survey, ranked);
    if (survey->tmpfs_bytes && most && most--)
        mw_print_line(printer, MW_PLAIN, "%12s         beside that, in files in memory",
                      mw_bytes(survey->tmpfs_bytes));
    for (size_t at = 0; at < mw_min(count, most); at++)
        mw_print_line(printer, MW_PLAIN, "%12s %5.1f%%  %s", mw_bytes(survey->parts[ranked[at]]),
                      mw_percent(survey->parts[ranked[at]], mw_survey_total(survey)),
                      mw_part_names[ranked[at]].meaning);
}

/* Each part in a few surveys that are evenly spaced up to the largest. */
static void write_earlier_surveys(struct mw_printer *printer, const struct mw_survey *first,
                                  const struct mw_survey *largest)
{
    const struct mw_survey *columns[COLUMNS - 1];
    mw_print_heading(printer, "How that came about");
    for (ptrdiff_t at = 0; at < COLUMNS - 1; at++) {
        columns[at] = first + (largest - first) * (at + 1) / COLUMNS;
        mw_print(printer, MW_DIM, "%12s", mw_time(columns[at]->time));
    }
    mw_print_newline(printer);
    enum mw_part ranked[MW_PART_COUNT];
    for (size_t row = 0, count = rank_parts(largest, ranked); row < count; row++) {
        if (mw_percent(largest->parts[ranked[row]], mw_survey_total(largest)) < 1)
            break;
        for (size_t at = 0; at < COLUMNS - 1; at++)
            mw_print(printer, MW_PLAIN, "%12s", mw_bytes(columns[at]->parts[ranked[row]]));
        mw_print_line(printer, MW_PLAIN, "  %s", mw_part_names[ranked[row]].meaning);
    }
}

void mw_print_resident(struct mw_printer *printer, const struct mw_process *process)
{
    const struct mw_survey *largest = mw_largest_survey(process);
    if (!largest)
        return;
    if (mw_is_snapshot(process))
        mw_print_heading(printer, "Resident: %s", mw_bytes(mw_survey_total(largest)));
    else
        mw_print_heading(printer, "Resident after %s: %s", mw_time(largest->time),
                         mw_bytes(mw_survey_total(largest)));
    mw_print_largest_parts(printer, largest, SIZE_MAX);
    if (largest - process->surveys.items >= COLUMNS)
        write_earlier_surveys(printer, process->surveys.items, largest);
}
