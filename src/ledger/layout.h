/* A ledger is the file in which the probe keeps the counters of one process image. The probe maps
 * it shared and counts in place, so it outlives any kill. It is a header and then sections, each a
 * tag and an array of records. Sections of one tag, in file order, form one table, and a record's
 * id is its index there.
 *
 * A record is written before its section's `used` covers it, and a section before the header's
 * `used` does, so the structure can always be parsed. The counters are not updated atomically: a
 * kill or a live reader can see part of each thread's current call (see also core/tally.h).
 *
 * Byte order is the machine's, and times are CLOCK_MONOTONIC nanoseconds. Ledgers are working
 * state: change the layout freely, and raise MW_LEDGER_VERSION. */
#pragma once

#include "base/compiler.h"
#include "ledger/check.h"
#include "ledger/desk.h"
#include "ledger/environment.h"
#include "ledger/phases.h"
#include "ledger/series.h"
#include "ledger/tables.h"

#define MW_LEDGER_MAGIC "MWHYLDGR"
#define MW_LEDGER_VERSION 8

/* A list, in the folder of the ledgers, of programs that the probe cannot enter. An entry is one
 * byte, '0' + enum mw_program_kind, and a path with its terminator. */
#define MW_UNSEEN_FILE "unseen"

/* A file there that memwhy keeps locked while it records. */
#define MW_RECORDER_FILE "recorder"

/* Why a ledger is incomplete. */
enum mw_trouble {
    MW_TROUBLE_NO_SPACE = 1 << 0,       /* the file could not grow: new stacks went unnamed */
    MW_TROUBLE_NO_MEMORY = 1 << 1,      /* recording stopped */
    MW_TROUBLE_STUCK_LOCK = 1 << 2,     /* recording stopped */
    MW_TROUBLE_OWN_MALLOC = 1 << 3,     /* the executable defines malloc */
    MW_TROUBLE_TABLE_FULL = 1 << 4,     /* new stacks went unnamed */
    MW_TROUBLE_UNKNOWN_PYTHON = 1 << 5, /* its stacks have only native frames */
    MW_TROUBLE_UNKNOWN_PLUGIN = 1 << 6, /* of XLA */
    MW_TROUBLE_TOO_MANY_POOLS = 1 << 7,
    MW_TROUBLE_LOST_ENTRIES = 1 << 8, /* blocks of devices and pools went uncounted */
    MW_TROUBLE_LOST_CHILD = 1 << 9,   /* a child or a later program could not reach the folder */
    MW_TROUBLE_UNSEEN_ALLOCATOR = 1 << 10, /* in a library */
    MW_TROUBLE_TOO_MANY_PHASES = 1 << 11,
    MW_TROUBLE_SANDBOX = 1 << 12,   /* recording stopped */
    MW_TROUBLE_JUMP = 1 << 13,      /* out of the probe; recording stopped */
    MW_TROUBLE_SANITIZER = 1 << 14, /* under `check`; recording stopped */
};

enum { MW_MOST_RESERVATIONS = 32 };

struct mw_ledger_reservation {
    uint64_t start;
    uint64_t size; /* 0 if it is unused */
    uint32_t site;
    uint32_t has_recorded_blocks; /* it is that of an allocator which the probe sees */
};

struct mw_ledger_header {
    _Alignas(64) char magic[8]; /* written last */
    uint32_t version;
    uint32_t troubles;
    uint64_t used;
    int32_t pid;
    int32_t parent_pid;
    uint64_t birth; /* see mw_proc_birth */
    uint64_t start_time;
    uint64_t exit_time; /* 0 unless the process called exit */
    uint64_t exit_resident;
    uint64_t peak_resident;
    uint32_t forked; /* the image is a copy of its parent's */
    int32_t space_errno;
    uint64_t start_date;    /* nanoseconds since 1970 */
    uint64_t teardown_time; /* when its interpreter began to shut down, or 0 */
    uint64_t heap_start;    /* where the break was when the program began, or 0 */
    uint64_t first_break;
    uint16_t has_libc_malloc;
    uint16_t sees_programs_allocator; /* one that is linked into the executable */
    uint16_t has_exit_status;
    uint16_t exit_status;
    char rank[MW_RANK_SIZE];
    uint64_t sample_interval; /* 0 if every heap block is recorded */
    struct mw_ledger_tables tables;
    uint64_t is_attached; /* the image began before the recording did */
    uint32_t looks_asked;
    uint32_t looks_answered; /* memwhy writes only this, and the answer to the request */
    struct mw_desk_request request;
    int32_t lost_child; /* the pid of the latest, with MW_TROUBLE_LOST_CHILD */
    uint32_t lost_children;

    /* Totals for readers of the header alone. A heap's is as of its latest tick. */
    uint64_t heap_bytes;
    uint64_t library_bytes[MW_MOST_LIBRARY_HEAPS];
    uint64_t mmap_bytes;
    int64_t mapped_heap_bytes; /* of blocks to which glibc has given a mapping each */
    uint64_t break_bytes;      /* taken by the program itself with sbrk */
    uint64_t shared_allocated; /* the sizes of all shared mappings so far */

    /* See probe/heap/reservations.h. */
    struct mw_ledger_reservation reservations[MW_MOST_RESERVATIONS];

    /* The clock of work: the recorded allocation calls so far. See probe/core/life.h. */
    _Alignas(64) uint64_t work;
    uint64_t teardown_work; /* when its interpreter began to shut down, or 0 */
};

static inline uint64_t mw_library_bytes_in(const struct mw_ledger_header *header)
{
    uint64_t bytes = 0;
    for (size_t heap = 0; heap < MW_MOST_LIBRARY_HEAPS; heap++)
        bytes += mw_peek(header->library_bytes[heap]);
    return bytes;
}

/* How many of the addresses from `start` to `end` lie in reservations of that kind. */
static inline uint64_t mw_reserved_part(const struct mw_ledger_header *header, uint64_t start,
                                        uint64_t end, bool has_recorded_blocks)
{
    uint64_t part = 0;
    for (size_t at = 0; at < MW_MOST_RESERVATIONS; at++) {
        const struct mw_ledger_reservation reservation = header->reservations[at];
        const uint64_t high = mw_min(end, reservation.start + reservation.size);
        if (reservation.has_recorded_blocks == has_recorded_blocks)
            part += high - mw_min(high, mw_max(start, reservation.start));
    }
    return part;
}

/* Whether the process has a reservation whose blocks are not recorded. */
static inline bool mw_has_unseen_reservation(const struct mw_ledger_header *header)
{
    return mw_reserved_part(header, 0, UINT64_MAX, false);
}

enum mw_section_tag {
    MW_SECTION_PADDING,
    MW_SECTION_COMMAND, /* argv, each word with its terminator */
    MW_SECTION_MODULE,
    MW_SECTION_FRAMES,
    MW_SECTION_NODES,
    MW_SECTION_SITES,
    MW_SECTION_DOMAIN,
    MW_SECTION_TALLY,
    MW_SECTION_FOLDER, /* the working directory at the start */
    MW_SECTION_CODE,   /* a Python function's name and file, each with its terminator */
    MW_SECTION_FAILURES,
    MW_SECTION_POOL,
    MW_SECTION_ENTRIES,
    MW_SECTION_FIRST_ENTRIES, /* copies of that table, made at the first and the latest failure */
    MW_SECTION_LATEST_ENTRIES,
    MW_SECTION_CHECK, /* see check.h for these three */
    MW_SECTION_MISUSES,
    MW_SECTION_LEAKS,
    MW_SECTION_LIVES,
    MW_SECTION_HISTORIES,
    MW_SECTION_PHASES, /* see phases.h for these three */
    MW_SECTION_ACCOUNTS,
    MW_SECTION_SPANS,
};

struct mw_ledger_section {
    _Alignas(64) uint32_t tag;
    uint64_t size; /* of the room after this header; a multiple of 64 */
    uint64_t used;
};

enum { MW_BUILD_ID_MAX = 32 };

/* An ELF file that holds code. */
struct mw_ledger_module {
    uint64_t file_size; /* these two stand in for a missing build id */
    uint64_t file_time;
    uint8_t build_id[MW_BUILD_ID_MAX];
    uint8_t build_id_size;
    uint8_t is_executable;
    char path[];
};

/* A tag that "stands for" something has a single frame, whose id is the tag's number. */
enum mw_frame_tag {
    MW_FRAME_NATIVE = 0,
    MW_FRAME_GENERATED = 1,        /* stands for code outside any file */
    MW_FRAME_CUT = 2,              /* stands for the frames beyond the depth limit */
    MW_FRAME_UNNAMED = 3,          /* stands for a frame or a stack that found no room */
    MW_FRAME_INTERPRETER = 4,      /* stands for any of CPython's own frames */
    MW_FRAME_FOLDED_EVALUATOR = 5, /* stands for the one of those that runs Python frames */
    MW_FRAME_BEHALF = 6,  /* stands between a worker's frames and those of the thread that asked */
    MW_FRAME_OMITTED = 7, /* stands for the middle of an abridged stack */
    MW_FRAME_EVALUATOR = 8, /* a native frame that runs Python frames */
    MW_FRAME_PYTHON = 9,    /* `module` is a code section, and `address` a line */
};

enum { MW_FIXED_FRAMES = 8 }; /* the ids that are reserved for those single frames */

struct mw_ledger_frame {
    uint32_t tag;
    uint32_t module;
    uint64_t address; /* in the file's own numbering; inside the call instruction */
};

/* Stacks form a tree. Node 0 is the empty stack, and a caller comes before its callees. */
struct mw_ledger_node {
    uint32_t caller;
    uint32_t frame;
};

/* One stack in one domain. These fields change with every call, and fill one cache line.
 *
 * Peaks are numbered. Whoever changes a site first compares its `epoch` with the domain's: if
 * they differ, this is the first change since the latest peak, and the old values are saved.
 * So a site held `peak_bytes` at the peak if the epochs are equal, and `bytes` otherwise. */
struct mw_ledger_site {
    uint32_t epoch;
    uint32_t lock;
    uint32_t floor_kib;     /* the least that it has held in this generation */
    uint16_t pending_calls; /* since its life was last updated */
    uint16_t call_limit;    /* the next update comes after that many */
    int64_t bytes;
    int64_t blocks;
    int64_t peak_bytes;
    int64_t peak_blocks;
    uint64_t calls;
    uint64_t allocated; /* the sizes of all calls, added up */
};

/* The fields of a site that seldom change. It has the site's id. */
struct mw_ledger_life {
    uint32_t node;
    uint32_t domain : 12;
    uint32_t account : MW_ACCOUNT_BITS; /* 0 unless the site is a twin; see phases.h */
    union {
        struct {
            uint32_t history : 24; /* its id + 1, or 0 */
            uint32_t updates : 8;
            uint32_t first_millisecond;
            uint64_t first_work;
            uint64_t last_work; /* of a recent call; if there was only one, of its free */
        };
        struct mw_ledger_twin twin;
    };
};

enum { MW_GENERATIONS = 32 };

/* How much of a site's memory has survived, for a site that keeps some. A kill while generations
 * merge leaves some out of order; a reader skips those. */
struct mw_ledger_history {
    int64_t bytes; /* these two are as of the end of the last generation */
    int64_t blocks;
    int64_t calls_left; /* in the open generation */
    uint32_t count;
    uint32_t shift; /* a generation lasts for 2^shift calls */
    uint64_t site;
    struct mw_ledger_generation {
        uint64_t work; /* these three are at its end */
        uint64_t time;
        uint64_t calls;
        uint64_t floor; /* the least that the site held during it */
    } generations[MW_GENERATIONS];
};

/* What one thread has yet to add to a site. `epoch` works as it does in a site. */
struct mw_ledger_delta {
    uint32_t site;
    uint32_t epoch;
    int32_t bytes;
    int32_t peak_bytes;
    int32_t least_bytes; /* for the site's floor */
    uint32_t allocated;
    int16_t blocks;
    int16_t peak_blocks;
    uint16_t calls;
    uint16_t call_limit; /* it is flushed after that many; if 0, also after a free */
};

enum mw_entry_kind {
    MW_ENTRY_UNUSED,
    MW_ENTRY_BLOCK,
    MW_ENTRY_HANDLE, /* a block whose `address` is an opaque handle */
    MW_ENTRY_FREED,  /* a block that was freed at `site` and is not yet reused */
    MW_ENTRY_REGION,
    MW_ENTRY_JOINING_REGION, /* merges with a region that ends where it starts */
    MW_ENTRY_MAPPING,        /* addresses that a device has backed with memory */
};

enum { MW_LABEL_SIZE = 64, MW_DOMAIN_NAME_SIZE = 64 };

/* Of a tensor that was made while a graph was captured, and so lies in a private pool. */
#define MW_GRAPH_LABEL "in a CUDA graph"

/* One block, freed block or region of a device or a pool. Slots are reused, in no order. */
struct mw_ledger_entry {
    uint64_t address;
    uint64_t size;   /* requested */
    uint64_t extent; /* taken up */
    uint32_t site;
    uint16_t domain;
    uint16_t kind;
    char label[MW_LABEL_SIZE];
};

enum mw_pool_kind {
    MW_POOL_DEVICE,
    MW_POOL_TENSORS, /* each is a heap block */
    MW_POOL_TORCH,   /* its regions are the device's blocks */
    MW_POOL_BFC,
    MW_POOL_ANNOTATED,
};

/* What a device said of itself at one moment. */
struct mw_ledger_device {
    uint64_t total_bytes;   /* 0 if not known */
    uint64_t free_bytes;    /* UINT64_MAX if not known */
    uint64_t counted_bytes; /* in its domain then */
};

/* How full a device or a pool is. */
struct mw_ledger_fill {
    uint64_t taken_bytes; /* by live blocks, with their rounding */
    uint64_t held_bytes;
    uint64_t peak_held_bytes;    /* 0 if it holds nothing but its live blocks */
    uint64_t limit;              /* 0 if not known; for a device, on one block */
    uint64_t largest_free_bytes; /* if the pool itself has told; or 0 */
    struct mw_ledger_device device;
};

/* The extra counters of a device's or a pool's domain. */
struct mw_ledger_pool {
    uint32_t domain;
    uint32_t kind;
    struct mw_ledger_fill fill;
    struct mw_series held;
};

enum { MW_FROZEN_SITES = 128 };

struct mw_ledger_limit {
    uint64_t used;
    uint64_t most;
};

/* A request that failed, and the state of the process then. */
struct mw_ledger_failure {
    uint64_t size;
    uint64_t time;
    uint32_t site;
    uint32_t was_retried;       /* with success */
    struct mw_ledger_fill fill; /* of its pool, with the device that refused to let it grow */

    uint32_t host_refused; /* the fields below are valid only if so */
    struct mw_ledger_limit address_space;
    struct mw_ledger_limit data;
    struct mw_ledger_limit machine; /* `used` is 0 unless the kernel counts commitments */
    uint64_t heap_bytes;
    int64_t heap_blocks;
    uint64_t mapped_heap_bytes;
    uint64_t mmap_bytes;
    uint64_t arena_bytes;  /* the usable size of glibc's arenas */
    uint64_t header_bytes; /* what glibc adds to the live blocks in them */
    uint64_t probe_bytes;  /* the probe's own tables */
    struct mw_ledger_site_total {
        int64_t bytes;
        int64_t blocks;
        uint32_t site;
    } largest_sites[MW_FROZEN_SITES]; /* the largest, of all domains */
};

struct mw_ledger_failures {
    uint64_t count;
    struct mw_ledger_failure first;
    struct mw_ledger_failure latest;
};

struct mw_ledger_domain {
    char name[MW_DOMAIN_NAME_SIZE];
    /* Every call reads this cache line, and few write it. */
    int64_t bytes; /* without what threads have still to add */
    int64_t peak_bytes;
    uint64_t peak_time;
    uint32_t epoch;
    _Alignas(64) uint64_t failures;
    struct mw_series timeline;
};
