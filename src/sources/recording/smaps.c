#include "sources/recording/smaps.h"

#include "base/glibc.h"
#include "base/text.h"
#include "ledger/environment.h"

#define LARGEST_GUARD MW_MIB

struct mapping {
    uint64_t start;
    uint64_t end;
    bool is_accessible;
    bool is_the_probes;
    const char *name; /* ends with its line */
    uint64_t resident;
};

static bool has_in_line(const char *line, const char *text)
{
    return memmem(line, strcspn(line, "\n"), text, strlen(text));
}

/* What is not recognised stays MW_PART_OTHER, and the arenas count as MW_PART_FREE_HEAP. */
static enum mw_part part_of(const struct mapping *mapping, const struct mapping *below)
{
    const char *name = mapping->name;
    if (mapping->is_the_probes || has_in_line(name, MW_LEDGER_SUFFIX) ||
        has_in_line(name, MW_PROBE_NAME))
        return MW_PART_PROBE;
    if (*name == '/')
        return mw_starts_with(name, "/dev/zero") ? MW_PART_OTHER : MW_PART_FILES;
    if (mw_starts_with(name, "[heap]") || mapping->start % MW_ARENA_ALIGNMENT == 0)
        return MW_PART_FREE_HEAP;
    const bool is_guarded = below->end == mapping->start && !below->is_accessible &&
                            *below->name != '/' && below->end - below->start <= LARGEST_GUARD;
    return is_guarded || mw_starts_with(name, "[stack") ? MW_PART_STACKS : MW_PART_OTHER;
}

/* "7f00-7f10 rw-p 00000000 00:00 0   name" */
static struct mapping read_heading(const char *line)
{
    char *end;
    struct mapping mapping = {.start = strtoull(line, &end, 16)};
    mapping.end = strtoull(end + (*end == '-'), &end, 16);
    mapping.is_accessible = !mw_starts_with(end, " ---");
    for (int field = 0; field < 4; field++) {
        end += strspn(end, " ");
        end += strcspn(end, " \n");
    }
    mapping.name = end + strspn(end, " ");
    return mapping;
}

static uint64_t take(uint64_t *from, uint64_t most)
{
    const uint64_t taken = mw_min(*from, most);
    *from -= taken;
    return taken;
}

void mw_smaps_divide(const char *smaps, const struct mw_ledger_header *header,
                     uint64_t ret[static MW_PART_COUNT])
{
    memset(ret, 0, MW_PART_COUNT * sizeof *ret);
    struct mapping below = {.name = ""};
    struct mapping mapping = below;
    enum mw_part part = MW_PART_OTHER;
    for (const char *line = smaps; *line; line = strchrnul(line, '\n'), line += *line != '\0') {
        if (mw_starts_with(line, "Rss:")) {
            mapping.resident = strtoull(line + strlen("Rss:"), NULL, 10) * MW_KIB;
        } else if (mw_starts_with(line, "VmFlags:")) { /* the last line; see mw_sys_map */
            mapping.is_the_probes = has_in_line(line, " dd") && has_in_line(line, " rr");
            if (mapping.start < below.end) /* it has grown between two reads, and comes again */
                ret[part] -= below.resident;
            part = part_of(&mapping, &below);
            ret[part] += mapping.resident;
            below = mapping;
        } else if (strchr("0123456789abcdef", *line)) {
            mapping = read_heading(line);
        }
    }

    /* No mapping says which of its pages are live, so live memory is taken to be resident. */
    if (!header->has_libc_malloc)
        ret[MW_PART_OTHER] += take(&ret[MW_PART_FREE_HEAP], UINT64_MAX);
    const uint64_t outside_arenas = header->has_libc_malloc
                                        ? (uint64_t)mw_max(header->mapped_heap_bytes, 0)
                                        : header->heap_bytes;
    ret[MW_PART_LIVE_HEAP] =
        take(&ret[MW_PART_OTHER], outside_arenas) +
        take(&ret[MW_PART_FREE_HEAP], mw_rest(header->heap_bytes, outside_arenas));
    ret[MW_PART_MAPPINGS] = take(&ret[MW_PART_OTHER], header->mmap_bytes);
}
