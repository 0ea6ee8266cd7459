#include "sources/process/header.h"

#include <sys/mman.h>

#include "base/cursor.h"
#include "base/file.h"

#define LARGEST_REBUILT (512 * MW_MIB)

static void read_build_id(struct mw_target *target, const Elf64_Phdr *segment,
                          struct mw_elf_header *header)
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

bool mw_elf_header_read(struct mw_target *target, uint64_t start, struct mw_elf_header *ret)
{
    *ret = (struct mw_elf_header){0};
    const Elf64_Ehdr *file = &ret->file;
    if (!mw_target_read(target, start, &ret->file, sizeof ret->file) ||
        memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 || file->e_ident[EI_CLASS] != ELFCLASS64 ||
        file->e_phnum > MW_MOST_SEGMENTS ||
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

int mw_elf_rebuild(struct mw_target *target, const struct mw_elf_header *header)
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
