#include "sources/process/modules.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/debugfile.h"
#include "symbols/demangle.h"

enum { MOST_MAPPINGS_OF_A_FILE = 16, MOST_SEGMENTS = 64, LARGEST_REBUILT = 512 << 20 };

/* The headers of an ELF file, read from the target's memory. */
struct elf_header {
    Elf64_Ehdr file;
    Elf64_Phdr segments[MOST_SEGMENTS];
    uint64_t bias; /* run-time address minus link-time address */
    uint64_t end;  /* in the target */
    uint8_t build_id[32];
    size_t build_id_size;
};

static void read_build_id(struct mw_target *target, const Elf64_Phdr *segment,
                          struct elf_header *header)
{
    uint8_t bytes[1024];
    const size_t size = mw_min(segment->p_filesz, sizeof bytes);
    mw_target_read(target, header->bias + segment->p_vaddr, bytes, size);
    for (struct mw_cursor notes = mw_cursor_over(bytes, size); mw_cursor_left(&notes);) {
        const uint64_t name_size = mw_cursor_uint(&notes, 4);
        const uint64_t id_size = mw_cursor_uint(&notes, 4);
        const uint64_t type = mw_cursor_uint(&notes, 4);
        const struct mw_cursor name = mw_cursor_take(&notes, mw_round_up(name_size, 4));
        const struct mw_cursor id = mw_cursor_take(&notes, mw_round_up(id_size, 4));
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof "GNU" &&
            memcmp(name.at, "GNU", sizeof "GNU") == 0 && id_size &&
            id_size <= sizeof header->build_id)
            memcpy(header->build_id, id.at, header->build_id_size = id_size);
    }
}

static bool read_header(struct mw_target *target, uint64_t start, struct elf_header *ret)
{
    *ret = (struct elf_header){0};
    const Elf64_Ehdr *file = &ret->file;
    if (!mw_target_read(target, start, &ret->file, sizeof ret->file) ||
        memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 || file->e_ident[EI_CLASS] != ELFCLASS64 ||
        file->e_phnum > MOST_SEGMENTS ||
        !mw_target_read(target, start + file->e_phoff, ret->segments,
                        file->e_phnum * sizeof *ret->segments))
        return false;
    for (const Elf64_Phdr *segment = ret->segments; segment < ret->segments + file->e_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (!ret->end)
            ret->bias = start - (segment->p_vaddr - segment->p_offset);
        ret->end = ret->bias + segment->p_vaddr + segment->p_memsz;
    }
    for (size_t i = 0; i < file->e_phnum; i++)
        if (ret->segments[i].p_type == PT_NOTE)
            read_build_id(target, &ret->segments[i], ret);
    return ret->end;
}

/* The loader has added the bias to the addresses in the dynamic section. */
static void unrelocate(char *section, size_t size, uint64_t bias)
{
    for (Elf64_Dyn entry; size >= sizeof entry; section += sizeof entry, size -= sizeof entry) {
        memcpy(&entry, section, sizeof entry);
        if ((entry.d_tag == DT_SYMTAB || entry.d_tag == DT_STRTAB || entry.d_tag == DT_HASH ||
             entry.d_tag == DT_GNU_HASH) &&
            entry.d_un.d_ptr >= bias)
            entry.d_un.d_ptr -= bias;
        memcpy(section, &entry, sizeof entry);
    }
}

/* Rebuilds an ELF file from memory, with its exported symbols and unwind data. This is for the vDSO
 * and for deleted files. Returns a descriptor, or -1. */
static int rebuild_file(struct mw_target *target, const struct elf_header *header)
{
    const Elf64_Phdr *const end = header->segments + header->file.e_phnum;
    size_t size = sizeof header->file;
    for (const Elf64_Phdr *segment = header->segments; segment < end; segment++) {
        if (segment->p_offset > LARGEST_REBUILT || segment->p_filesz > LARGEST_REBUILT)
            return -1;
        size = mw_max(size, segment->p_offset + segment->p_filesz);
    }
    mw_autofree char *bytes = mw_zalloc(size, 1);
    for (const Elf64_Phdr *segment = header->segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD &&
            !mw_target_read(target, header->bias + segment->p_vaddr, bytes + segment->p_offset,
                            segment->p_filesz))
            return -1;
    for (const Elf64_Phdr *segment = header->segments; segment < end; segment++)
        if (segment->p_type == PT_DYNAMIC)
            unrelocate(bytes + segment->p_offset, segment->p_filesz, header->bias);
    Elf64_Ehdr file = header->file;
    file.e_shoff = file.e_shnum = file.e_shstrndx = 0; /* sections are not loaded */
    memcpy(bytes, &file, sizeof file);

    const int fd = memfd_create("rebuilt", MFD_CLOEXEC);
    if (fd < 0 || !mw_fd_write(fd, bytes, size))
        return fd;
    close(fd);
    return -1;
}

static bool is_mapped_file(int fd, const struct mw_mapping *mapping,
                           const struct elf_header *header)
{
    struct stat status;
    return header->build_id_size
               ? mw_has_build_id(fd, header->build_id, header->build_id_size)
               : fstat(fd, &status) == 0 && (!mapping->inode || status.st_ino == mapping->inode);
}

/* Opens a mapped file, which may have been deleted or replaced, or be in another mount namespace.
 * map_files always gives the right file but needs root; the other paths must be verified. */
static int open_file(const struct mw_target *target, const struct mw_mapping *mapping,
                     const struct elf_header *header)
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
        int fd = found < 0 && paths[i] && *mapping->path == '/' ? mw_open_regular(paths[i]) : -1;
        if (fd >= 0 && (i == 0 || is_mapped_file(fd, mapping, header)))
            found = fd;
        else
            mw_close_at(&fd);
        free(paths[i]);
    }
    return found;
}

static void place_thread_locals(struct mw_module *module, const Elf64_Phdr *segment)
{
    enum { CONTROL_BLOCK_SIZE = 16 };
    const uint64_t alignment = segment->p_align ?: 1;
    module->thread_local_size = mw_round_up(segment->p_memsz, alignment);
    module->thread_local_offset = MW_LOCALS_ARE_ABOVE ? mw_round_up(CONTROL_BLOCK_SIZE, alignment)
                                                      : -module->thread_local_size;
}

static struct mw_module *load(struct mw_target *target, const struct mw_mapping *first,
                              const struct elf_header *header)
{
    mw_vec_each (module, &target->modules)
        if ((*module)->start == first->start)
            return *module;
    const struct mw_file_identity identity = {first->path, header->build_id, header->build_id_size,
                                              header->build_id_size ? 0 : first->inode};
    struct mw_binary *binary = mw_symbolizer_find(target->symbolizer, &identity);
    if (!binary) {
        const int fd = open_file(target, first, header);
        /* Pages missing from a core would be read from the wrong file, so do not rebuild those. */
        const bool may_rebuild = target->folder || *first->path != '/';
        binary = mw_symbolizer_adopt(target->symbolizer, &identity,
                                     fd < 0 && may_rebuild ? rebuild_file(target, header) : fd);
        if (fd < 0 && *first->path == '/')
            mw_evidence_gap(target->evidence, "missing-symbols", NULL,
                            "%s is gone or has changed, so %s.", first->path,
                            may_rebuild ? "only its exported names are known" : "stacks end there");
    }
    struct mw_module *module = mw_zalloc(1, sizeof *module);
    const char *name = mw_basename(first->path);
    *module = (struct mw_module){first->start, header->end, header->bias, name, binary};
    for (const Elf64_Phdr *segment = header->segments;
         segment < header->segments + header->file.e_phnum; segment++)
        if (segment->p_type == PT_TLS)
            place_thread_locals(module, segment);
    module->is_libc = mw_matches_any(name, MW_PATTERNS("libc.so*", "libc-2*", "libpthread[.-]*",
                                                       "ld-linux*", "ld-2*", "libdl[.-]*"));
    return *mw_vec_push(&target->modules, module);
}

/* Finds the ELF header, which is in a file's lowest mapping. Its .bss is an anonymous mapping just
 * above the file's last one. */
static struct mw_module *search(struct mw_target *target, const struct mw_mapping *mapping)
{
    const size_t position = (size_t)(mapping - target->mappings.items);
    const char *path = mapping->path && !mw_equal(mapping->path, "[heap]") ? mapping->path
                       : position                                          ? mapping[-1].path
                                                                           : NULL;
    for (const struct mw_mapping *first = mapping - mw_min(position, MOST_MAPPINGS_OF_A_FILE);
         path && first <= mapping; first++) {
        struct elf_header header;
        if (first->path == path && !first->offset && read_header(target, first->start, &header) &&
            header.end > mapping->start)
            return load(target, first, &header);
    }
    return NULL;
}

const struct mw_module *mw_module_at(struct mw_target *target, uint64_t address)
{
    struct mw_mapping *mapping = mw_target_mapping(target, address);
    if (mapping && !mapping->was_searched) {
        mapping->module = search(target, mapping);
        mapping->was_searched = true;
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

/* An allocator is a small library, and searching the symbols of a large one is slow. */
bool mw_has_other_malloc(const struct mw_module *module)
{
    if (!module || module->is_libc || module->end - module->start > 32 * MW_MIB)
        return false;
    if (!module->malloc)
        ((struct mw_module *)module)->malloc =
            mw_module_find(module, "malloc", NULL) ? MW_OWN_MALLOC : MW_NO_MALLOC;
    return module->malloc == MW_OWN_MALLOC;
}

/* glibc exports facts about its thread descriptor for debuggers, as 32-bit words. */
static uint32_t read_debugger_fact(struct mw_target *target, const char *name, size_t word)
{
    mw_vec_each (mapping, &target->mappings) {
        if (!mapping->path || mapping->offset ||
            !mw_matches_any(mw_basename(mapping->path), MW_PATTERNS("libc.so*", "libpthread[.-]*")))
            continue;
        const uint64_t fact = mw_module_find(mw_module_at(target, mapping->start), name, NULL);
        if (fact)
            return mw_target_u32(target, fact + word * sizeof(uint32_t));
    }
    return 0;
}

uint64_t mw_handle_at(struct mw_target *target, uint64_t thread_pointer)
{
    if (!MW_LOCALS_ARE_ABOVE)
        return thread_pointer;
    return thread_pointer -
           (read_debugger_fact(target, "_thread_db_sizeof_pthread", 0) ?: MW_USUAL_DESCRIPTOR_SIZE);
}

uint64_t mw_tid_address(struct mw_target *target, uint64_t handle)
{
    enum { OFFSET_WORD = 2 }; /* after the field's width and count */
    for (size_t i = 0; i < mw_countof(mw_self_pointers); i++)
        if (!handle || mw_target_u64(target, handle + mw_self_pointers[i].at) !=
                           handle + mw_self_pointers[i].to)
            return 0;
    if (!target->tid_offset)
        target->tid_offset = read_debugger_fact(target, "_thread_db_pthread_tid", OFFSET_WORD)
                                 ?: MW_USUAL_TID_OFFSET;
    return handle + target->tid_offset;
}
