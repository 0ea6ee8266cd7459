#include "sources/recording/ledgers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "ledger/environment.h"

int mw_ledgers_visit(const char *folder, void (*visit)(const char *path, void *context),
                     void *context)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return errno;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (mw_ends_with(entry->d_name, MW_LEDGER_SUFFIX)) {
            mw_autofree char *path = mw_format("%s/%s", folder, entry->d_name);
            visit(path, context);
        }
    }
    closedir(listing);
    return 0;
}

static bool read_at(int fd, uint64_t offset, void *ret, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)ret + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    /* A system call orders nothing, and the next read may be of what this one found published. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return true;
}

static int open_ledger(const char *path, struct mw_ledger_header *ret)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    /* The magic publishes the rest of the header, so it is read by itself first. */
    if (fd >= 0 && read_at(fd, 0, ret->magic, sizeof ret->magic) &&
        memcmp(ret->magic, MW_LEDGER_MAGIC, sizeof ret->magic) == 0 &&
        read_at(fd, 0, ret, sizeof *ret))
        return fd;
    mw_close_at(&fd);
    return -1;
}

bool mw_ledger_read_header(const char *path, struct mw_ledger_header *ret)
{
    mw_autoclose int fd = open_ledger(path, ret);
    return fd >= 0;
}

/* Any of its threads will do, since the first may have ended. */
bool mw_ledger_is_mapped_by(const char *path, int pid)
{
    mw_autofree char *folder = mw_format("/proc/%d/task", pid);
    mw_autofree char *name = mw_format("/%s\n", mw_basename(path));
    DIR *listing = opendir(folder);
    mw_autobuffer maps = {0};
    for (const struct dirent *entry; listing && !maps.size && (entry = readdir(listing));) {
        mw_autofree char *file = mw_format("%s/%s/maps", folder, entry->d_name);
        if (*entry->d_name != '.')
            (void)!mw_file_read(file, SIZE_MAX, &maps);
    }
    if (listing)
        closedir(listing);
    return strstr(mw_buffer_text(&maps), name);
}

struct section {
    int fd;
    uint64_t offset;
    uint64_t used;
};

static bool append_records(struct section section, size_t record_size, struct mw_buffer *table)
{
    if (section.used % record_size ||
        !read_at(section.fd, section.offset, mw_buffer_reserve(table, section.used), section.used))
        return false;
    mw_buffer_resize(table, table->size + section.used);
    return true;
}

/* A zero byte follows the record. */
static void *read_record(struct section section, size_t least, size_t most)
{
    if (section.used < least || section.used > most)
        return NULL;
    void *record = memset(mw_must_have(aligned_alloc(64, mw_round_up(section.used + 1, 64))), 0,
                          section.used + 1);
    if (read_at(section.fd, section.offset, record, section.used))
        return record;
    free(record);
    return NULL;
}

static bool read_section(struct mw_ledger *ledger, uint32_t tag, struct section section)
{
    switch (tag) {
    case MW_SECTION_COMMAND:
        return append_records(section, 1, &ledger->command);
    case MW_SECTION_FOLDER:
        return append_records(section, 1, &ledger->folder);
    case MW_SECTION_CODE: {
        char *code = read_record(section, 2, 2 * PATH_MAX);
        if (code)
            mw_vec_push(&ledger->codes, code)[0][section.used - 1] = '\0';
        return code;
    }
    case MW_SECTION_FAILURES:
        free(ledger->failures);
        return (ledger->failures =
                    read_record(section, sizeof *ledger->failures, sizeof *ledger->failures));
    case MW_SECTION_FRAMES:
        return append_records(section, sizeof(struct mw_ledger_frame), &ledger->frames);
    case MW_SECTION_NODES:
        return append_records(section, sizeof(struct mw_ledger_node), &ledger->nodes);
    case MW_SECTION_SITES:
        return append_records(section, sizeof(struct mw_ledger_site), &ledger->sites);
    case MW_SECTION_LIVES:
        return append_records(section, sizeof(struct mw_ledger_life), &ledger->lives);
    case MW_SECTION_HISTORIES:
        return append_records(section, sizeof(struct mw_ledger_history), &ledger->histories);
    case MW_SECTION_PHASES:
        return append_records(section, sizeof(struct mw_ledger_phase), &ledger->phases);
    case MW_SECTION_ACCOUNTS:
        return append_records(section, sizeof(struct mw_ledger_account), &ledger->accounts);
    case MW_SECTION_SPANS:
        return append_records(section, sizeof(struct mw_ledger_span), &ledger->spans);
    case MW_SECTION_TALLY:
        return append_records(section, sizeof(struct mw_ledger_delta), &ledger->deltas);
    case MW_SECTION_MODULE: {
        struct mw_ledger_module *module = read_record(
            section, offsetof(struct mw_ledger_module, path), sizeof *module + PATH_MAX);
        return module && mw_vec_push(&ledger->modules, module);
    }
    case MW_SECTION_DOMAIN: {
        struct mw_ledger_domain *domain = read_record(section, sizeof *domain, sizeof *domain);
        return domain && mw_vec_push(&ledger->domains, domain);
    }
    case MW_SECTION_POOL: {
        struct mw_ledger_pool *pool = read_record(section, sizeof *pool, sizeof *pool);
        return pool && mw_vec_push(&ledger->pools, pool);
    }
    case MW_SECTION_ENTRIES:
        return append_records(section, sizeof(struct mw_ledger_entry), &ledger->entries);
    case MW_SECTION_FIRST_ENTRIES:
        return append_records(section, sizeof(struct mw_ledger_entry), &ledger->first_entries);
    case MW_SECTION_LATEST_ENTRIES:
        ledger->latest_entries.size = 0;
        return append_records(section, sizeof(struct mw_ledger_entry), &ledger->latest_entries);
    case MW_SECTION_CHECK:
        free(ledger->check);
        return (ledger->check = read_record(section, sizeof *ledger->check, sizeof *ledger->check));
    case MW_SECTION_MISUSES:
        return append_records(section, sizeof(struct mw_ledger_misuse), &ledger->misuses);
    case MW_SECTION_LEAKS:
        return append_records(section, sizeof(struct mw_ledger_leak), &ledger->leaks);
    default:
        return false;
    }
}

/* Tables whose records change in place. The others only get longer. */
static bool changes_in_place(uint32_t tag)
{
    return tag == MW_SECTION_HISTORIES || tag == MW_SECTION_DOMAIN || tag == MW_SECTION_POOL ||
           tag == MW_SECTION_ENTRIES;
}

static void forget_changing_tables(struct mw_ledger *ledger)
{
    mw_vec_each (domain, &ledger->domains)
        free(*domain);
    mw_vec_each (pool, &ledger->pools)
        free(*pool);
    ledger->domains.count = ledger->pools.count = ledger->histories.size = ledger->entries.size = 0;
}

/* Reads what is new in a section, and notes it if more may come. */
static bool read_further(struct mw_ledger *ledger, int fd, uint64_t end,
                         struct mw_open_section *section, struct mw_ledger_section *head_ret)
{
    const uint64_t start = section->offset + sizeof *head_ret;
    if (start > end || !read_at(fd, section->offset, head_ret, sizeof *head_ret) ||
        head_ret->size > end - start || head_ret->used > head_ret->size ||
        head_ret->used < section->taken)
        return false;
    const uint32_t tag = head_ret->tag;
    if (!(ledger->wanted >> tag % 32 & 1))
        return true;
    const struct section rest = {fd, start + section->taken, head_ret->used - section->taken};
    const bool is_one_record = tag == MW_SECTION_CODE || tag == MW_SECTION_MODULE;
    if (changes_in_place(tag) ||
        (is_one_record ? !head_ret->used : head_ret->used < head_ret->size))
        mw_vec_push(&ledger->open_sections,
                    {section->offset, changes_in_place(tag) ? 0 : head_ret->used});
    return !rest.used || read_section(ledger, tag, rest);
}

void mw_ledger_update(struct mw_ledger *ledger, const char *path)
{
    mw_autoclose int fd = open_ledger(path, &ledger->header);
    struct stat status;
    ledger->damaged |= fd < 0 || fstat(fd, &status) != 0;
    if (ledger->damaged)
        return;
    const uint64_t end = mw_min(ledger->header.used, (uint64_t)status.st_size);
    forget_changing_tables(ledger);
    mw_autovec mw_open_sections known = ledger->open_sections;
    ledger->open_sections = (mw_open_sections){0};
    struct mw_ledger_section head = {0};
    mw_vec_each (section, &known)
        ledger->damaged = ledger->damaged || !read_further(ledger, fd, end, section, &head);
    for (; !ledger->damaged && ledger->next_section < ledger->header.used;
         ledger->next_section += sizeof head + head.size)
        ledger->damaged =
            !read_further(ledger, fd, end, &(struct mw_open_section){ledger->next_section}, &head);
}

void mw_ledger_init(struct mw_ledger *ledger, const char *path, uint32_t sections)
{
    *ledger = (struct mw_ledger){.wanted = sections, .next_section = sizeof ledger->header};
    mw_ledger_update(ledger, path);
}

void mw_ledger_deinit(struct mw_ledger *ledger)
{
    mw_vec_each (module, &ledger->modules)
        free(*module);
    mw_vec_each (code, &ledger->codes)
        free(*code);
    forget_changing_tables(ledger);
    mw_vec_deinit(&ledger->open_sections);
    free(ledger->failures);
    free(ledger->check);
    mw_buffer_deinit(&ledger->misuses);
    mw_buffer_deinit(&ledger->leaks);
    mw_vec_deinit(&ledger->pools);
    mw_buffer_deinit(&ledger->entries);
    mw_buffer_deinit(&ledger->first_entries);
    mw_buffer_deinit(&ledger->latest_entries);
    mw_vec_deinit(&ledger->codes);
    mw_buffer_deinit(&ledger->folder);
    mw_vec_deinit(&ledger->modules);
    mw_vec_deinit(&ledger->domains);
    mw_buffer_deinit(&ledger->command);
    mw_buffer_deinit(&ledger->frames);
    mw_buffer_deinit(&ledger->nodes);
    mw_buffer_deinit(&ledger->sites);
    mw_buffer_deinit(&ledger->lives);
    mw_buffer_deinit(&ledger->histories);
    mw_buffer_deinit(&ledger->deltas);
    mw_buffer_deinit(&ledger->phases);
    mw_buffer_deinit(&ledger->accounts);
    mw_buffer_deinit(&ledger->spans);
}

struct mw_file_identity mw_module_identity(const struct mw_ledger_module *module)
{
    return (struct mw_file_identity){
        .path = module->path,
        .build_id = module->build_id,
        .build_id_size = mw_min(module->build_id_size, MW_BUILD_ID_MAX),
        .size = module->file_size,
        .modified = module->file_time,
    };
}

bool mw_module_is_probe(const struct mw_ledger_module *module)
{
    return mw_equal(mw_basename(module->path), MW_PROBE_NAME);
}
