#include "sources/process/core_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/procfs.h"

/* A core omits the unmodified pages of mapped files, so those are read from the files. */
static size_t read_memory(struct mw_target *target, uint64_t address, void *ret, size_t size)
{
    const struct mw_core *core = (struct mw_core *)target;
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

static void read_files(struct mw_core *core, struct mw_cursor note)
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

static void read_notes(struct mw_core *core, Elf_Data *notes)
{
    GElf_Nhdr note;
    for (size_t at = 0, name, contents;
         notes && (at = gelf_getnote(notes, at, &note, &name, &contents));) {
        const char *bytes = (const char *)notes->d_buf + contents;
        struct mw_cursor cursor = mw_cursor_over(bytes, note.n_descsz);
        if (note.n_type == NT_ARM_TLS && core->threads.count) /* it follows its thread's status */
            mw_vec_last(&core->threads)->tls = mw_cursor_uint(&cursor, 8);
        if (note.n_namesz != sizeof "CORE" ||
            memcmp((const char *)notes->d_buf + name, "CORE", sizeof "CORE") != 0)
            continue;
        if (note.n_type == NT_PRSTATUS && note.n_descsz >= sizeof(struct elf_prstatus)) {
            memcpy(&mw_vec_push(&core->threads, {0})->status, bytes, sizeof(struct elf_prstatus));
        } else if (note.n_type == NT_PRPSINFO && note.n_descsz >= sizeof core->process) {
            memcpy(&core->process, bytes, sizeof core->process);
        } else if (note.n_type == NT_FILE) {
            read_files(core, cursor);
        } else if (note.n_type == NT_AUXV) {
            mw_target_read_auxiliary(&core->target, cursor);
            core->vdso = mw_auxiliary_value(cursor, AT_SYSINFO_EHDR);
        }
    }
}

static int by_address(const void *a, const void *b)
{
    return mw_compare(((const struct mw_mapping *)a)->start, ((const struct mw_mapping *)b)->start);
}

static void add_anonymous_mappings(struct mw_core *core)
{
    struct mw_target *target = &core->target;
    mw_vec_sort(&target->mappings, by_address);
    mw_autovec MW_VEC(struct mw_mapping) anonymous = {0};
    mw_vec_each (segment, &core->segments) {
        struct mw_mapping *mapping = mw_target_mapping(target, segment->p_vaddr);
        if (!mapping)
            mapping = mw_vec_push(
                &anonymous,
                {segment->p_vaddr, segment->p_vaddr + segment->p_memsz,
                 .path = segment->p_vaddr == core->vdso ? mw_mapped_path(target, "[vdso]") : NULL});
        mapping->is_writable = segment->p_flags & PF_W;
    }
    mw_vec_each (mapping, &anonymous)
        mw_vec_push(&target->mappings, *mapping);
    mw_vec_sort(&target->mappings, by_address);
}

static struct mw_error *read_segments(struct mw_core *core, Elf *elf, const char *path,
                                      uint64_t size)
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

struct mw_error *mw_core_init(struct mw_core *core, const char *path, struct mw_evidence *evidence,
                              struct mw_symbolizer *symbolizer)
{
    *core =
        (struct mw_core){{evidence, symbolizer, .page_size = mw_page_size(), .fetch = read_memory},
                         open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status;
    if (core->fd < 0 || fstat(core->fd, &status) != 0)
        return mw_error_os(errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return mw_error_create("%s is not a regular file", path);
    core->date = (uint64_t)(status.st_mtime + 1) * MW_SECOND;
    Elf *elf = elf_begin(core->fd, ELF_C_READ, NULL);
    struct mw_error *error = read_segments(core, elf, path, (uint64_t)status.st_size);
    elf_end(elf);
    return error;
}

void mw_core_deinit(struct mw_core *core)
{
    mw_vec_deinit(&core->segments);
    mw_vec_deinit(&core->dumped);
    mw_vec_deinit(&core->threads);
    mw_target_deinit(&core->target);
    mw_close_at(&core->fd);
}

struct mw_stop mw_core_stop(struct mw_core *core, const struct mw_dumped_thread *thread)
{
    const struct user_regs_struct *raw = (const void *)thread->status.pr_reg;
    const uint64_t code = mw_target_u64(&core->target, mw_registers_of(raw).values[MW_PC] - 4);
    return mw_stop_in_core(raw, code, thread->tls);
}

struct mw_process *mw_core_add_process(const struct mw_core *core, struct mw_evidence *evidence)
{
    struct mw_stacks *stacks = &evidence->stacks;
    const struct elf_prpsinfo *about = &core->process;
    return mw_vec_push(
        &evidence->processes,
        {(uint32_t)about->pr_pid, (uint32_t)about->pr_ppid,
         mw_intern_bytes(stacks, about->pr_psargs,
                         strnlen(about->pr_psargs, sizeof about->pr_psargs)),
         mw_intern_bytes(stacks, about->pr_fname, strnlen(about->pr_fname, sizeof about->pr_fname)),
         .forked = about->pr_flag & MW_FORKED_WITHOUT_EXEC});
}
