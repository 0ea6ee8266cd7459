/* Evidence: all that is known about some processes, wherever it came from. Sources fill it;
 * diagnosis and rendering see nothing else.
 *
 * Strings are interned in `stacks`. Times are since the start of the run, by the process's clock.
 */
#pragma once

#include "base/buffer.h"
#include "base/units.h"
#include "model/check.h"
#include "model/threads.h"

enum mw_moment { MW_AT_PEAK, MW_AT_END, MW_MOMENT_COUNT };

struct mw_holding {
    uint64_t bytes;
    uint64_t blocks;
};

struct mw_usage {
    struct mw_holding at[MW_MOMENT_COUNT]; /* the peak is the domain's */
    uint64_t calls;
    uint64_t allocated_bytes; /* of all calls */
};

/* One call stack in one domain. */
struct mw_site {
    mw_stack stack;
    struct mw_usage usage;
};

enum { MW_TICK_SHARES = 6 };

/* The highest value of a short span of time, and the value from the span's end until the next. */
struct mw_tick {
    uint64_t time;
    uint64_t bytes;
    uint64_t last_bytes;
    struct mw_share {
        mw_stack stack;
        uint64_t bytes;
    } shares[MW_TICK_SHARES]; /* the largest sites at `time`; the unused have no bytes */
};

typedef MW_VEC(struct mw_tick) mw_timeline;

/* What resident memory consists of. These numbers are stored in recordings: add at the end. */
enum mw_part {
    MW_PART_LIVE_HEAP,
    MW_PART_FREE_HEAP, /* with the allocator's headers */
    MW_PART_MAPPINGS,
    MW_PART_FILES,
    MW_PART_STACKS,
    MW_PART_PROBE,
    MW_PART_OTHER,
    MW_PART_COUNT,
};

struct mw_residency {
    uint64_t time; /* 0 if it was never measured */
    uint64_t parts[MW_PART_COUNT];
};

static inline uint64_t mw_residency_total(const struct mw_residency *residency)
{
    uint64_t total = 0;
    for (size_t part = 0; part < MW_PART_COUNT; part++)
        total += residency->parts[part];
    return total;
}

#define MW_HEAP "heap"
#define MW_MMAP "mmap"
#define MW_RESERVED "mmap-reserved"

/* What a device or a pool has beside its live blocks. */
struct mw_pool_use {
    bool is_device;
    mw_timeline held;
    uint64_t peak_held_bytes; /* 0 if it holds nothing but those */
    uint64_t held_bytes;      /* these three are at the end */
    uint64_t idle_bytes;
    struct mw_contents contents;
    uint64_t device_bytes;    /* these two may be MW_UNKNOWN */
    uint64_t uncounted_bytes; /* in use near the peak, beyond the live blocks */
};

struct mw_domain {
    const char *name;
    struct mw_usage usage;
    bool bytes_only;       /* blocks and calls were not counted */
    bool lacks_end;        /* nor is it known what was live at the end */
    uint64_t sample_bytes; /* the mean interval, if its figures are estimates; else 0 */
    uint64_t peak_time;
    MW_VEC(struct mw_site) sites;
    mw_timeline timeline;
    uint64_t failure_count;
    struct mw_pool_use *pool; /* NULL for the heap and for mappings */
};

/* These numbers are stored in recordings: add at the end. */
enum mw_ending {
    MW_ENDED, /* in a way that is not known */
    MW_RUNNING,
    MW_EXITED,   /* with the status `end_code` */
    MW_SIGNALED, /* by the signal `end_code` */
    MW_REPLACED, /* by exec */
    MW_ENDING_COUNT,
};

#define MW_BUDGET_FINDING "over-budget"
#define MW_UNREADABLE_FINDING "unreadable"
#define MW_PEAK_FINDING "peak" /* which the text has a table for */

struct mw_finding {
    const char *kind;
    const char *summary;
    const char *advice;               /* may be NULL */
    const struct mw_process *process; /* NULL if it is about them all */
    bool is_gap;
    bool is_detail;       /* not for the first screen */
    mw_frame_id lines[2]; /* whose source goes under it */
};

typedef MW_VEC(struct mw_finding) mw_findings;

enum mw_verdict {
    MW_VERDICT_UNKNOWN,
    MW_VERDICT_CLEAN,
    MW_VERDICT_RETAINED,
    MW_VERDICT_FRAGMENTED,
    MW_VERDICT_OVERSIZED,
    MW_VERDICT_OTHER_PROCESS,
    MW_VERDICT_OOM_KILLED,
    MW_VERDICT_MEMORY_ERROR,
    MW_VERDICT_LEAK,
    MW_VERDICT_GROWING,
    MW_VERDICT_DEADLOCK,
    MW_VERDICT_NO_DEADLOCK,
    MW_VERDICT_COUNT,
};

static inline bool mw_is_failure(enum mw_verdict verdict)
{
    return verdict >= MW_VERDICT_RETAINED && verdict <= MW_VERDICT_OTHER_PROCESS;
}

/* Massif can also measure time by the work done. */
enum mw_clock { MW_NANOSECONDS, MW_INSTRUCTIONS, MW_BYTES_MOVED };

/* One program in one process: exec starts another with the same pid. In a log, one event. */
struct mw_process {
    uint32_t pid;
    uint32_t parent_pid;
    const char *command;
    const char *program; /* a short name */
    bool forked;
    enum mw_ending ending;
    uint32_t end_code;
    uint64_t start_time;
    uint64_t end_time;
    uint64_t peak_resident_bytes;
    mw_timeline resident;
    struct mw_residency residency; /* near the peak of that */
    uint64_t teardown_time;        /* when its interpreter began to shut down, or 0 */
    MW_VEC(struct mw_domain) domains;
    enum mw_clock clock;

    /* Each may be NULL. */
    struct mw_failure *failure;       /* the latest, unless only that was retried with success */
    struct mw_failure *first_failure; /* if that is another */
    struct mw_kill *kill;
    struct mw_check *check;
    struct mw_threads *threads;

    const char *rank; /* in its job; these three may be NULL */
    const char *host;
    const char *source; /* its recording, if there are several */
    uint64_t date;      /* of time 0, in nanoseconds since 1970; 0 if not known */
    bool is_outline;    /* it has its diagnosis, but little of what led to that */

    bool is_snapshot;       /* only its threads were looked at */
    const char *log_format; /* NULL unless it is from a log */
    const char *log_label;  /* its rank or container */
    uint64_t log_line;
    mw_findings gaps; /* what the source lacks about this one */

    /* The diagnosis. */
    enum mw_verdict verdict;
    const char *headline;            /* NULL if there is nothing to say */
    const struct mw_domain *subject; /* the one that it is about, or NULL */
    uint64_t failure_time;           /* of the request that the verdict is about, or 0 */
};

static inline uint64_t mw_peak_of(const struct mw_domain *domain)
{
    return domain ? domain->usage.at[MW_AT_PEAK].bytes : 0;
}

static inline bool mw_is_recorded(const struct mw_process *process)
{
    return !process->log_format && !process->is_snapshot;
}

struct mw_evidence {
    struct mw_stacks stacks;
    MW_VEC(struct mw_process) processes; /* the main one first */
    mw_findings gaps;                    /* what the source knows that it lacks */

    /* The diagnosis. */
    enum mw_verdict verdict;
    const struct mw_process *focus; /* the one that the verdict is about, or NULL */
    const struct mw_process *peer;  /* the typical member of a job, if another stands out */
    const char *headline; /* NULL unless there is more to say of them all than of that one */
    mw_findings findings; /* the most important first */
};

void mw_evidence_init(struct mw_evidence *evidence);
void mw_evidence_deinit(struct mw_evidence *evidence);
void mw_process_deinit(struct mw_process *process);

/* Sets the command and the program from words that each have a terminator. */
void mw_process_set_command(struct mw_stacks *stacks, const char *words, size_t size,
                            struct mw_process *process);

/* The same gap is noted once. `advice` may be NULL. */
void mw_evidence_gap(struct mw_evidence *evidence, const char *kind, const char *advice,
                     const char *format, ...) MW_PRINTF(4, 5);

/* A gap of the kind "incomplete", in what is known about one process. */
void mw_process_gap(struct mw_stacks *stacks, struct mw_process *process, const char *advice,
                    const char *format, ...) MW_PRINTF(4, 5);

void mw_usage_add(struct mw_usage *sum, const struct mw_usage *usage);

/* Leaves one site for each stack, in order of stack. */
void mw_domain_merge_sites(struct mw_domain *domain);

/* The heap and usable mappings. Any other domain on the host lies inside those. */
bool mw_is_host_memory(const struct mw_domain *domain);

/* Domains nest, and the inner one says more: how much `bytes` in this one matter beside others. */
uint64_t mw_domain_weigh(const struct mw_domain *domain, uint64_t bytes);

/* NULL if the process has none of that name. */
const struct mw_domain *mw_process_domain(const struct mw_process *process, const char *name);

typedef MW_VEC(const struct mw_domain *) mw_domain_list;

/* Those that ever held anything, the largest first. */
mw_domain_list mw_domains_by_peak(const struct mw_process *process);

/* The highest peak among its domains, reservations aside. */
uint64_t mw_process_peak(const struct mw_process *process);

typedef MW_VEC(const struct mw_process *) mw_process_list;

mw_process_list mw_processes_by_peak(const struct mw_evidence *evidence);

/* The process to talk about: the one that the verdict is about, or else the main one, unless that
 * is dwarfed by another, as a launcher is. NULL if there are none. */
const struct mw_process *mw_evidence_focus(const struct mw_evidence *evidence);

/* A pid means the process's last program; a name, the largest process that has it; "#N", the Nth in
 * the list; and "rank:N", that rank's largest. NULL if there is none. */
const struct mw_process *mw_process_named(const struct mw_evidence *evidence, const char *name);

/* "exited with status 1", "was killed by SIGKILL" */
void mw_add_ending(struct mw_buffer *out, const struct mw_process *process);

/* "1.25 s", or "608.8 billion instructions". */
struct mw_number mw_clock_number(enum mw_clock clock, uint64_t time);
#define mw_clock_time(clock, time) (mw_clock_number(clock, time).text)

const char *mw_verdict_name(enum mw_verdict verdict);
