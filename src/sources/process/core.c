/* Reads a core dump from the kernel or gdb. All threads were stopped, so one look is enough. */
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <sys/procfs.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/procfs.h"
#include "sources/process/blocker.h"
#include "sources/process/process.h"
#include "symbols/debugfile.h"
#include "symbols/intervals.h"
#include "symbols/lines.h"

struct core {
    struct mw_target target; /* must be first: read_memory casts it back */
    int fd;
    MW_VEC(GElf_Phdr) segments;
    mw_intervals dumped; /* the address ranges whose bytes are in the file */
    MW_VEC(struct elf_prstatus) threads;
    struct elf_prpsinfo process;
    uint64_t vdso;
};

/* A core omits the unmodified pages of mapped files, so those are read from the files. */
static size_t read_memory(struct mw_target *target, uint64_t address, void *ret, size_t size)
{
    const struct core *core = (struct core *)target;
    const struct mw_interval *interval = mw_intervals_find(&core->dumped, address);
    const struct mw_mapping *mapping = mw_target_mapping(target, address);
    ssize_t got = 0;
    if (interval) {
        got = pread(
            core->fd, ret, mw_min(size, interval->end - address),
            (off_t)(core->segments.items[interval->item].p_offset + (address - interval->start)));
    } else if (mapping && mapping->path) {
        mw_autoclose int fd = mw_open_regular(mapping->path);
        got = fd < 0 ? 0
                     : pread(fd, ret, size, (off_t)(mapping->offset + (address - mapping->start)));
    }
    return (size_t)mw_max(got, 0);
}

static void read_files(struct core *core, struct mw_cursor note)
{
    const uint64_t count = mw_cursor_uint(&note, 8);
    const uint64_t page_size = mw_cursor_uint(&note, 8);
    for (struct mw_cursor ranges = mw_cursor_take(&note, mw_min(count, UINT32_MAX) * 24);
         mw_cursor_left(&ranges);) {
        struct mw_mapping *mapping =
            mw_vec_push(&core->target.mappings, {mw_cursor_uint(&ranges, 8)});
        mapping->end = mw_cursor_uint(&ranges, 8);
        mapping->offset = mw_cursor_uint(&ranges, 8) * page_size;
        mapping->path = mw_mapped_path(&core->target, mw_cursor_string(&note));
    }
}

static void read_notes(struct core *core, Elf_Data *notes)
{
    GElf_Nhdr note;
    for (size_t at = 0, name, contents;
         notes && (at = gelf_getnote(notes, at, &note, &name, &contents));) {
        const char *bytes = (const char *)notes->d_buf + contents;
        const struct mw_cursor cursor = mw_cursor_over(bytes, note.n_descsz);
        if (note.n_namesz != sizeof "CORE" ||
            memcmp((const char *)notes->d_buf + name, "CORE", sizeof "CORE") != 0)
            continue;
        if (note.n_type == NT_PRSTATUS && note.n_descsz >= sizeof *core->threads.items) {
            memcpy(mw_vec_push(&core->threads, {0}), bytes, sizeof *core->threads.items);
        } else if (note.n_type == NT_PRPSINFO && note.n_descsz >= sizeof core->process) {
            memcpy(&core->process, bytes, sizeof core->process);
        } else if (note.n_type == NT_FILE) {
            read_files(core, cursor);
        } else if (note.n_type == NT_AUXV) {
            core->target.program_address = mw_auxiliary_value(cursor, AT_ENTRY);
            core->vdso = mw_auxiliary_value(cursor, AT_SYSINFO_EHDR);
        }
    }
}

static int by_address(const void *a, const void *b)
{
    return mw_compare(((const struct mw_mapping *)a)->start, ((const struct mw_mapping *)b)->start);
}

static void add_anonymous_mappings(struct core *core)
{
    struct mw_target *target = &core->target;
    mw_vec_sort(&target->mappings, by_address);
    mw_autovec MW_VEC(struct mw_mapping) anonymous = {0};
    mw_vec_each (segment, &core->segments)
        if (!mw_target_mapping(target, segment->p_vaddr))
            mw_vec_push(
                &anonymous,
                {segment->p_vaddr, segment->p_vaddr + segment->p_memsz,
                 .path = segment->p_vaddr == core->vdso ? mw_mapped_path(target, "[vdso]") : NULL});
    mw_vec_each (mapping, &anonymous)
        mw_vec_push(&target->mappings, *mapping);
    mw_vec_sort(&target->mappings, by_address);
}

static struct mw_error *read_segments(struct core *core, Elf *elf, const char *path, uint64_t size)
{
    GElf_Ehdr header;
    size_t count = 0;
    if (!gelf_getehdr(elf, &header) || header.e_type != ET_CORE)
        return mw_error_create("%s is not a core dump; unpack it first if it is compressed", path);
    if (header.e_machine != MW_MACHINE || header.e_ident[EI_CLASS] != ELFCLASS64)
        return mw_error_create("%s is the core dump of another kind of processor", path);
    elf_getphdrnum(elf, &count);
    bool is_cut = false;
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &segment); i++) {
        is_cut |= segment.p_filesz > mw_rest(size, mw_min(segment.p_offset, size));
        if (segment.p_type == PT_NOTE)
            read_notes(core, elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
                                                  ELF_T_NHDR));
        if (segment.p_type != PT_LOAD)
            continue;
        mw_vec_push(&core->dumped, {segment.p_vaddr, segment.p_vaddr + segment.p_filesz,
                                    .item = (uint32_t)core->segments.count});
        mw_vec_push(&core->segments, segment);
    }
    if (!core->threads.count)
        return mw_error_create("%s %s no threads", path,
                               is_cut ? "is cut short, and lists" : "lists");
    if (is_cut)
        mw_evidence_gap(core->target.evidence, "incomplete", "See ulimit -c.",
                        "The core dump is cut short.");
    mw_intervals_sort(&core->dumped);
    add_anonymous_mappings(core);
    return NULL;
}

/* Reads the tid from struct pthread, since gdb may have run outside the pid namespace. */
static uint32_t own_tid_of(struct core *core, const struct elf_prstatus *status)
{
    const uint64_t address =
        mw_tid_address(&core->target, mw_handle_of((const void *)status->pr_reg));
    return mw_target_u32(&core->target, address) ?: (uint32_t)status->pr_pid;
}

static void record_owner(const struct core *core, const mw_ids *own_tids, uint32_t own_tid,
                         struct mw_sighting *sighting)
{
    sighting->owner = sighting->is_shared ? MW_OWNER_ALIVE : MW_OWNER_ENDED;
    sighting->owner_tid = own_tid == MW_ENDED_THREAD ? 0 : own_tid;
    for (size_t i = 0; i < own_tids->count; i++) {
        if (own_tids->items[i] == own_tid) {
            sighting->owner = MW_OWNER_ALIVE;
            sighting->owner_tid = (uint32_t)core->threads.items[i].pr_pid;
        }
    }
}

static void read_threads(struct core *core, const struct mw_inspection *inspection,
                         struct mw_threads *ret)
{
    struct mw_python python;
    mw_python_init(&python, &core->target);
    mw_autovec mw_ids own_tids = {0};
    mw_vec_each (status, &core->threads)
        mw_vec_push(&own_tids, own_tid_of(core, status));
    for (size_t i = 0; i < own_tids.count; i++) {
        const struct elf_prstatus *status = &core->threads.items[i];
        const struct user_regs_struct *raw = (const void *)status->pr_reg;
        struct mw_capture capture = {own_tids.items[i], mw_registers_of(raw), mw_syscall_of(raw)};
        mw_capture_copy(&capture, &python);
        mw_capture_unwind(&capture, &core->target);
        ret->complete &= capture.memory.size != 0;
        struct mw_thread *thread = mw_vec_push(
            &ret->all,
            {.tid = (uint32_t)status->pr_pid,
             .stack = mw_capture_resolve(&capture, &python, inspection->with_interpreter)});
        const struct mw_blocker blocker = mw_blocker_of(&capture, &python);
        mw_blocker_describe(&blocker, &core->target, thread);
        thread->sighting.motion = blocker.wait ? MW_STILL : MW_MOVES;
        const uint32_t owner = mw_blocker_owner(&blocker, &python).tid;
        if (owner)
            record_owner(core, &own_tids, owner, &thread->sighting);
        mw_capture_deinit(&capture);
    }
    mw_python_deinit(&python);
}

static void add_process(struct core *core, const struct mw_inspection *inspection, uint64_t date)
{
    struct mw_stacks *stacks = &inspection->evidence->stacks;
    const struct elf_prpsinfo *about = &core->process;
    struct mw_threads *threads = mw_zalloc(1, sizeof *threads);
    *threads = (struct mw_threads){.has_sightings = true, .complete = true};
    read_threads(core, inspection, threads);
    mw_read_lines(stacks, 1, &(struct mw_source_place){"", ".", date});
    struct mw_process *process = mw_vec_push(
        &inspection->evidence->processes,
        {(uint32_t)about->pr_pid, (uint32_t)about->pr_ppid,
         mw_intern_bytes(stacks, about->pr_psargs,
                         strnlen(about->pr_psargs, sizeof about->pr_psargs)),
         mw_intern_bytes(stacks, about->pr_fname, strnlen(about->pr_fname, sizeof about->pr_fname)),
         .forked = about->pr_flag & MW_FORKED_WITHOUT_EXEC, .threads = threads});
    /* If the signaled thread was waiting, the signal was sent to get the dump: it is not a
     * crash. */
    const int signal = core->threads.items[0].pr_cursig;
    if ((signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
         signal == SIGABRT) &&
        threads->all.count && !threads->all.items[0].sighting.wait) {
        process->ending = MW_SIGNALED;
        process->end_code = (uint32_t)signal;
    }
}

struct mw_error *mw_inspect_core(const struct mw_inspection *inspection, const char *path)
{
    mw_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return mw_error_os(errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return mw_error_create("%s is not a regular file", path);
    struct core core = {{inspection->evidence, inspection->symbolizer, .fetch = read_memory}, fd};
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    struct mw_error *error = read_segments(&core, elf, path, (uint64_t)status.st_size);
    elf_end(elf);
    if (!error)
        add_process(&core, inspection, (uint64_t)(status.st_mtime + 1) * MW_SECOND);
    mw_vec_deinit(&core.segments);
    mw_vec_deinit(&core.dumped);
    mw_vec_deinit(&core.threads);
    mw_target_deinit(&core.target);
    return error;
}
