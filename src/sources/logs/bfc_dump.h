/* The body of a BFC allocator's dump. A chunk is a piece of the pool, in use or free; a bin is a
 * range of chunk sizes. The dump lists the bins, the chunks, some totals and a bar that pictures
 * the pool. These overlap, so a figure that was cut from one part can often be had from another. */
#pragma once

#include "sources/logs/reader.h"

enum { MW_BFC_BINS = 21 };

enum mw_bfc_part { MW_BFC_NOTHING, MW_BFC_BIN, MW_BFC_CHUNK, MW_BFC_TOTAL, MW_BFC_BAR };

struct mw_bfc_dump {
    enum mw_bfc_part last_part;
    struct mw_bfc_bin {
        bool seen;
        uint64_t chunks;
        uint64_t bytes;
        struct mw_size_class in_use;
    } bins[MW_BFC_BINS];
    MW_VEC(struct mw_bfc_chunk {
        uint64_t address;
        uint64_t bytes : 63;
        uint64_t in_use : 1;
    })
    chunks;
    uint64_t region_bytes;
    mw_size_classes sizes;
    uint64_t sum_in_use;        /* rounded as printed; 0 if not seen */
    uint64_t free_bytes;        /* likewise */
    uint64_t central_gap_bytes; /* XLA's free chunk between a pool's two ends; it is in no bin */
};

enum mw_bfc_part mw_bfc_part_of(const char *line);
void mw_bfc_dump_read(struct mw_bfc_dump *dump, struct mw_stream *stream,
                      struct mw_failure *failure, const char *line);

/* Derives the pool's figures, stores them in the process's failure, and empties the dump. */
void mw_bfc_dump_finish(struct mw_bfc_dump *dump, struct mw_stacks *stacks,
                        struct mw_process *process);
