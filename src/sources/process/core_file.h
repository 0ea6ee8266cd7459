/* A core dump from the kernel or gdb, as a target. */
#pragma once

#include <gelf.h>
#include <sys/procfs.h>

#include "arch/tracee.h"
#include "base/error.h"
#include "sources/process/target.h"
#include "symbols/intervals.h"

struct mw_dumped_thread {
    struct elf_prstatus status;
    uint64_t tls; /* see mw_stop_in_core */
};

struct mw_core {
    struct mw_target target; /* must be first: read_memory casts it back */
    int fd;
    uint64_t date; /* just after it was written */
    MW_VEC(GElf_Phdr) segments;
    mw_intervals dumped; /* the address ranges whose bytes are in the file */
    MW_VEC(struct mw_dumped_thread) threads;
    struct elf_prpsinfo process;
    uint64_t vdso;
};

/* Call mw_core_deinit even if it fails. */
MW_MUST_CHECK struct mw_error *mw_core_init(struct mw_core *core, const char *path,
                                            struct mw_evidence *evidence,
                                            struct mw_symbolizer *symbolizer);
void mw_core_deinit(struct mw_core *core);

struct mw_stop mw_core_stop(struct mw_core *core, const struct mw_dumped_thread *thread);

/* Adds the process, with its ids and its command alone. */
struct mw_process *mw_core_add_process(const struct mw_core *core, struct mw_evidence *evidence);
