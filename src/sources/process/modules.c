#include "sources/process/modules.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "sources/process/header.h"
#include "symbols/debugfile.h"
#include "symbols/demangle.h"

enum { MOST_MAPPINGS_OF_A_FILE = 16 };

static bool is_mapped_file(int fd, const struct mw_mapping *mapping,
                           const struct mw_elf_header *header)
{
    struct stat status;
    return header->build_id_size
               ? mw_has_build_id(fd, header->build_id, header->build_id_size)
               : fstat(fd, &status) == 0 && (!mapping->inode || status.st_ino == mapping->inode);
}

/* It may have been deleted or replaced, or lie in another mount namespace. The first way always
 * leads to it, but is only for root. */
static int open_file(const struct mw_target *target, const struct mw_mapping *mapping,
                     const struct mw_elf_header *header)
{
    const char *folder = target->folder;
    char *paths[] = {
        folder
            ? mw_format("%s/map_files/%" PRIx64 "-%" PRIx64, folder, mapping->start, mapping->end)
            : NULL,
        folder ? mw_format("%s/root%s", folder, mapping->path) : NULL,
        folder ? mw_format("%s/exe", folder) : NULL,
        mw_format("%s", mapping->path),
    };
    int found = -1;
    for (size_t i = 0; i < mw_countof(paths); i++) {
        const int fd =
            found < 0 && paths[i] && *mapping->path == '/' ? mw_open_regular(paths[i]) : -1;
        if (fd >= 0 && (i == 0 || is_mapped_file(fd, mapping, header)))
            found = fd;
        else
            mw_close_at(&fd);
        free(paths[i]);
    }
    return found;
}

static struct mw_module *load(struct mw_target *target, const struct mw_mapping *first,
                              const struct mw_elf_header *header)
{
    mw_vec_each (module, &target->modules)
        if ((*module)->start == first->start)
            return *module;
    const struct mw_file_identity identity = {first->path, header->build_id, header->build_id_size,
                                              header->build_id_size ? 0 : first->inode};
    struct mw_binary *binary = mw_symbolizer_find(target->symbolizer, &identity);
    if (!binary) {
        const int fd = open_file(target, first, header);
        /* What a core lacks would come from the wrong file. */
        const bool may_rebuild = target->folder || *first->path != '/';
        binary = mw_symbolizer_adopt(target->symbolizer, &identity,
                                     fd < 0 && may_rebuild ? mw_elf_rebuild(target, header) : fd);
        if (fd < 0 && *first->path == '/')
            mw_evidence_gap(target->evidence, "missing-symbols", NULL,
                            "%s is gone or has changed, so %s.", first->path,
                            may_rebuild ? "only its exported names are known" : "stacks end there");
    }
    struct mw_module *module = mw_zalloc(1, sizeof *module);
    const char *name = mw_basename(first->path);
    *module = (struct mw_module){
        first->start,
        header->end,
        header->bias,
        name,
        binary,
        mw_matches_any(name, MW_PATTERNS("libc.so*", "libc-2*", "libpthread[.-]*", "ld-linux*",
                                         "ld-2*", "libdl[.-]*"))};
    return *mw_vec_push(&target->modules, module);
}

/* A file's header is in the lowest of its mappings, and its zeroed data in an anonymous one above.
 */
static struct mw_module *search(struct mw_target *target, const struct mw_mapping *mapping)
{
    const size_t position = (size_t)(mapping - target->mappings.items);
    const char *path = mapping->path && !mw_equal(mapping->path, "[heap]") ? mapping->path
                       : position                                          ? mapping[-1].path
                                                                           : NULL;
    for (const struct mw_mapping *first = mapping - mw_min(position, MOST_MAPPINGS_OF_A_FILE);
         path && first <= mapping; first++) {
        struct mw_elf_header header;
        if (first->path == path && !first->offset &&
            mw_elf_header_read(target, first->start, &header) && header.end > mapping->start)
            return load(target, first, &header);
    }
    return NULL;
}

const struct mw_module *mw_module_at(struct mw_target *target, uint64_t address)
{
    struct mw_mapping *mapping = mw_target_mapping(target, address);
    if (mapping && !mapping->has_been_asked) {
        mapping->module = search(target, mapping);
        mapping->has_been_asked = true;
    }
    return mapping && mapping->module && address < mapping->module->end ? mapping->module : NULL;
}

const char *mw_function_at(struct mw_target *target, uint64_t address)
{
    const struct mw_module *module = mw_module_at(target, address);
    return module ? mw_binary_symbol_at(module->binary, address - module->bias) : NULL;
}

const char *mw_variable_at(struct mw_target *target, uint64_t address)
{
    const struct mw_module *module = mw_module_at(target, address);
    uint64_t offset = 0;
    const char *symbol =
        module ? mw_binary_variable_at(module->binary, address - module->bias, &offset) : NULL;
    if (!symbol)
        return NULL;
    struct mw_stacks *stacks = &target->evidence->stacks;
    struct mw_frame named = {0};
    mw_demangle_into(stacks, symbol, &named);
    return offset ? mw_intern_format(stacks, "%s+%" PRIu64, named.function ?: symbol, offset)
                  : named.function;
}

uint64_t mw_module_find(const struct mw_module *module, const char *name, uint64_t *size_ret)
{
    uint64_t size;
    const uint64_t address =
        module ? mw_binary_address_of(module->binary, name, size_ret ?: &size) : 0;
    return address ? address + module->bias : 0;
}

/* glibc describes the field for debuggers, as its width, its count and its offset. */
static uint64_t find_tid_offset(struct mw_target *target)
{
    mw_vec_each (mapping, &target->mappings) {
        const uint64_t description =
            mapping->path && !mapping->offset &&
                    mw_matches_any(mw_basename(mapping->path),
                                   MW_PATTERNS("libc.so*", "libpthread[.-]*"))
                ? mw_module_find(mw_module_at(target, mapping->start), "_thread_db_pthread_tid",
                                 NULL)
                : 0;
        if (description)
            return mw_target_u32(target, description + 8) ?: MW_USUAL_TID_OFFSET;
    }
    return MW_USUAL_TID_OFFSET;
}

uint64_t mw_tid_address(struct mw_target *target, uint64_t handle)
{
    /* A thread's descriptor opens with two pointers to itself. */
    if (!handle || mw_target_u64(target, handle) != handle ||
        mw_target_u64(target, handle + 16) != handle)
        return 0;
    target->tid_offset = target->tid_offset ?: find_tid_offset(target);
    return handle + target->tid_offset;
}
