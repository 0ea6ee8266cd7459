#include "sources/recording/smaps.h"

#include "base/glibc.h"
#include "base/procfs.h"
#include "base/text.h"
#include "ledger/environment.h"
#include "model/failure.h"
#include "sources/recording/arenas.h"

#define LARGEST_GUARD MW_MIB

/* With less room than this beside the live blocks, malloc's lists are not worth reading. */
#define LEAST_ROOM (8 * MW_MIB)

struct mapping {
    uint64_t start;
    uint64_t end;
    bool is_accessible;
    bool is_writable; /* and private */
    bool is_the_probes;
    bool is_of_thread_arena;
    const char *name; /* ends with its line */
    uint64_t resident;
    uint64_t shared;      /* with another process */
    uint64_t reserved[2]; /* resident in reservations, by whether their blocks are recorded */
};

/* A mapping says only what kind of memory it is. The probe's totals then divide the anonymous kinds
 * into parts. */
enum kind { PROBE, FILES, SHARED_FILES, STACK, ARENA, STATIC_DATA, ANONYMOUS, KIND_COUNT };

struct sums {
    uint64_t of[KIND_COUNT];
    uint64_t inherited;   /* in a forked process; these bytes are in no kind */
    uint64_t reserved[2]; /* nor are these */
    struct mapping libc_data;
};

static bool has_in_line(const char *line, const char *text)
{
    return memmem(line, strcspn(line, "\n"), text, strlen(text));
}

static enum kind kind_of(const struct mapping *mapping, const struct mapping *below, int memory)
{
    const char *name = mapping->name;
    if (mapping->is_the_probes || has_in_line(name, MW_LEDGER_SUFFIX) ||
        has_in_line(name, MW_PROBE_NAME))
        return PROBE;
    if (mw_starts_with(name, "/memfd:") || mw_starts_with(name, "/dev/shm/") ||
        mw_starts_with(name, "/SYSV"))
        return SHARED_FILES;
    if (*name == '/')
        return mw_starts_with(name, "/dev/zero") ? ANONYMOUS : FILES;
    if (mw_starts_with(name, "[heap]") ||
        (mapping->resident && mw_is_arena_heap(memory, mapping->start)))
        return ARENA;
    const bool follows = below->end == mapping->start;
    /* madvise and mlock split an arena's heap, which has its stretch of addresses to itself. */
    if (follows && below->is_of_thread_arena && mapping->start % MW_ARENA_ALIGNMENT)
        return ARENA;
    if (follows && *below->name == '/' && below->is_writable)
        return STATIC_DATA;
    const bool is_guarded = follows && !below->is_accessible && *below->name != '/' &&
                            below->end - below->start <= LARGEST_GUARD;
    return is_guarded || mw_starts_with(name, "[stack") ? STACK : ANONYMOUS;
}

/* "7f00-7f10 rw-p 00000000 00:00 0   name" */
static struct mapping read_heading(const char *line)
{
    char *end;
    struct mapping mapping = {.start = strtoull(line, &end, 16)};
    mapping.end = strtoull(end + (*end == '-'), &end, 16);
    mapping.is_accessible = !mw_starts_with(end, " ---");
    mapping.is_writable = mw_starts_with(end, " rw-p");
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

static uint64_t unassigned_in(const struct mapping *mapping)
{
    return mapping->resident - mapping->shared - mapping->reserved[false] - mapping->reserved[true];
}

/* `sign` is 1 or -1. */
static void add_mapping(struct sums *sums, const struct mapping *mapping, enum kind kind,
                        uint64_t sign)
{
    sums->of[kind] += sign * unassigned_in(mapping);
    sums->inherited += sign * mapping->shared;
    for (int is_seen = false; is_seen <= true; is_seen++)
        sums->reserved[is_seen] += sign * mapping->reserved[is_seen];
}

/* Without random addresses, older kernels join the program's globals to the heap. What the heap's
 * own addresses cannot hold is theirs. */
static void move_globals_out_of_heap(struct sums *sums, const struct mapping *mapping,
                                     uint64_t heap_start)
{
    if (mapping->start < heap_start && heap_start <= mapping->end &&
        mw_starts_with(mapping->name, "[heap]"))
        sums->of[STATIC_DATA] +=
            take(&sums->of[ARENA], mw_rest(unassigned_in(mapping), mapping->end - heap_start));
}

static struct sums add_up(const char *smaps, const struct mw_ledger_header *header, int memory)
{
    struct sums sums = {0};
    struct mapping below = {.name = ""};
    struct mapping mapping = below;
    struct mapping first_heap = below;
    enum kind kind = ANONYMOUS;
    for (const char *line = smaps; *line; line = strchrnul(line, '\n'), line += *line != '\0') {
        if (mw_starts_with(line, "Rss:")) {
            mapping.resident = mw_proc_size(line, ":");
        } else if (mw_starts_with(line, "Shared_")) {
            mapping.shared += mw_proc_size(line, ":");
        } else if (mw_starts_with(line, "VmFlags:")) { /* the last line; see mw_sys_map */
            mapping.is_the_probes = has_in_line(line, " dd") && has_in_line(line, " rr");
            if (mapping.start < below.end) { /* it has grown between two reads, and comes again */
                add_mapping(&sums, &below, kind, -UINT64_C(1));
            }
            kind = kind_of(&mapping, &below, memory);
            mapping.is_of_thread_arena =
                kind == ARENA && *mapping.name != '[' && mapping.is_writable;
            const bool may_be_inherited = header->forked && *mapping.name != '/' && kind != PROBE;
            mapping.shared = may_be_inherited ? mw_min(mapping.shared, mapping.resident) : 0;
            for (int is_seen = false; is_seen <= true && *mapping.name != '/'; is_seen++)
                mapping.reserved[is_seen] =
                    mw_min(unassigned_in(&mapping),
                           mw_reserved_part(header, mapping.start, mapping.end, is_seen));
            add_mapping(&sums, &mapping, kind, 1);
            first_heap = !first_heap.end && kind == ARENA ? mapping : first_heap;
            if (mapping.is_writable &&
                (has_in_line(mapping.name, "/libc.so.") || has_in_line(mapping.name, "/libc-2.")))
                sums.libc_data = mapping;
            below = mapping;
        } else if (strchr("0123456789abcdef", *line)) {
            mapping = read_heading(line);
        }
    }
    move_globals_out_of_heap(&sums, &first_heap, header->heap_start);
    return sums;
}

/* The kernel may join an anonymous mapping to a library's static data. */
static uint64_t take_anonymous(struct sums *sums, uint64_t most)
{
    const uint64_t taken = take(&sums->of[ANONYMOUS], most);
    return taken + take(&sums->of[STATIC_DATA], most - taken);
}

/* No mapping says which of its pages are live, so live memory is taken to be resident. */
static void take_recorded(const struct mw_ledger_header *header, struct sums *sums, uint64_t *parts)
{
    parts[MW_PART_BREAK] = take(&sums->of[ARENA], header->break_bytes);
    if (!header->has_libc_malloc)
        sums->of[ANONYMOUS] += take(&sums->of[ARENA], UINT64_MAX);
    const uint64_t in_other_heaps =
        mw_library_bytes_in(header) + (header->has_libc_malloc ? 0 : header->heap_bytes);
    const uint64_t in_reservations = take(&sums->reserved[true], in_other_heaps);
    const uint64_t mapped =
        header->has_libc_malloc ? (uint64_t)mw_max(header->mapped_heap_bytes, 0) : 0;
    parts[MW_PART_LIVE_HEAP] = in_reservations +
                               take_anonymous(sums, in_other_heaps - in_reservations + mapped) +
                               take(&sums->of[ARENA], mw_rest(header->heap_bytes, mapped));
    parts[MW_PART_MAPPINGS] = take_anonymous(sums, header->mmap_bytes);
    parts[MW_PART_RESERVED] = sums->reserved[false];
    parts[MW_PART_LIBRARY_FREE] = sums->reserved[true];
}

/* What a forked process has that it did not allocate, it has copied from its parent. */
static uint64_t take_copied(struct sums *sums, bool is_first, uint64_t *inherited)
{
    const uint64_t unexplained = sums->of[ANONYMOUS] + sums->of[ARENA];
    *inherited = mw_max(*inherited, sums->inherited + (is_first ? unexplained : 0));
    const uint64_t most = *inherited - sums->inherited;
    const uint64_t taken = take_anonymous(sums, most);
    return taken + take(&sums->of[ARENA], most - taken);
}

/* What has no explanation at first was there before the probe. That cannot grow. */
static uint64_t take_earlier(struct sums *sums, bool is_first, uint64_t *earlier)
{
    if (is_first)
        *earlier = sums->of[ANONYMOUS] + sums->of[ARENA];
    const uint64_t taken = take(&sums->of[ANONYMOUS], *earlier);
    return taken + take(&sums->of[ARENA], *earlier - taken);
}

void mw_smaps_divide(const char *smaps, int memory, const struct mw_ledger_header *header,
                     bool is_first, uint64_t *inherited, struct mw_survey *survey)
{
    struct sums sums = add_up(smaps, header, memory);
    uint64_t *parts = survey->parts;
    survey->heap_bytes = header->heap_bytes + mw_library_bytes_in(header);
    survey->mapped_bytes = header->mmap_bytes;
    take_recorded(header, &sums, parts);
    if (header->forked)
        parts[MW_PART_COPIED] = take_copied(&sums, is_first, inherited);
    struct mw_arenas arenas;
    const bool has_lists =
        sums.of[ARENA] >= LEAST_ROOM &&
        mw_arenas_read(memory, sums.libc_data.start, sums.libc_data.end, &arenas);
    if (has_lists) {
        survey->arenas = arenas.count;
        survey->largest_arena_free_bytes = arenas.largest_free_bytes;
    }
    parts[MW_PART_FREE_HEAP] = take(&sums.of[ARENA], has_lists ? arenas.free_bytes : 0);
    if (header->is_attached)
        parts[MW_PART_EARLIER] = take_earlier(&sums, is_first, inherited);
    parts[MW_PART_FREE_HEAP] += take(&sums.of[ARENA], has_lists ? 0 : UINT64_MAX);
    parts[MW_PART_HEADERS] = sums.of[ARENA];
    parts[MW_PART_FILES] = sums.of[FILES];
    parts[MW_PART_STATIC] = sums.of[STATIC_DATA];
    parts[MW_PART_SHARED] = sums.of[SHARED_FILES];
    parts[MW_PART_STACKS] = sums.of[STACK];
    parts[MW_PART_PROBE] = sums.of[PROBE];
    parts[MW_PART_INHERITED] = sums.inherited;
    parts[MW_PART_OTHER] = sums.of[ANONYMOUS];
}
