#include "probe/libraries/symbols.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/core/sys.h"

/* NULL unless all of it is in the file. */
static const void *part_of(const struct mw_symbol_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

bool mw_symbol_file_open(struct mw_symbol_file *file, const struct link_map *object)
{
    const int fd = mw_sys_open(*object->l_name ? object->l_name : "/proc/self/exe", O_RDONLY);
    if (fd < 0)
        return false;
    const long size = mw_syscall(lseek, fd, 0, SEEK_END);
    const long start = mw_syscall(mmap, NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    mw_syscall(close, fd);
    if (start < 0)
        return false;
    *file = (struct mw_symbol_file){object, (const uint8_t *)start, (size_t)size};
    const ElfW(Ehdr) *header = part_of(file, 0, sizeof *header);
    if (header) {
        file->sections = part_of(file, header->e_shoff, header->e_shnum * sizeof *file->sections);
        file->section_count = file->sections ? header->e_shnum : 0;
    }
    return true;
}

void mw_symbol_file_close(struct mw_symbol_file *file)
{
    mw_syscall(munmap, file->bytes, file->size);
}

static const ElfW(Shdr) * section_of_type(const struct mw_symbol_file *file, uint32_t type)
{
    for (size_t at = 0; at < file->section_count; at++)
        if (file->sections[at].sh_type == type && file->sections[at].sh_link < file->section_count)
            return &file->sections[at];
    return NULL;
}

void mw_symbol_file_visit(const struct mw_symbol_file *file,
                          void (*visit)(const struct mw_symbol *, void *), void *context)
{
    const ElfW(Shdr) *table =
        section_of_type(file, SHT_SYMTAB) ?: section_of_type(file, SHT_DYNSYM);
    if (!table)
        return;
    const ElfW(Shdr) *strings = &file->sections[table->sh_link];
    const ElfW(Sym) *symbols = part_of(file, table->sh_offset, table->sh_size);
    const char *names = part_of(file, strings->sh_offset, strings->sh_size);
    if (!symbols || !names || !strings->sh_size || names[strings->sh_size - 1])
        return;
    for (const ElfW(Sym) *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol;
         symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
            symbol->st_shndx >= file->section_count || symbol->st_name >= strings->sh_size)
            continue;
        const ElfW(Shdr) *section = &file->sections[symbol->st_shndx];
        visit(&(struct mw_symbol){names + symbol->st_name,
                                  (uint8_t *)(file->object->l_addr + symbol->st_value),
                                  symbol->st_size,
                                  symbol->st_value - section->sh_addr + section->sh_offset},
              context);
    }
}

bool mw_symbol_file_has_text(const struct mw_symbol_file *file, const char *text)
{
    enum { KIND = SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR };
    for (size_t at = 0; at < file->section_count; at++) {
        const ElfW(Shdr) *section = &file->sections[at];
        const void *bytes = part_of(file, section->sh_offset, section->sh_size);
        if (bytes && section->sh_type == SHT_PROGBITS && (section->sh_flags & KIND) == SHF_ALLOC &&
            memmem(bytes, section->sh_size, text, strlen(text)))
            return true;
    }
    return false;
}

bool mw_symbol_is_intact(const struct mw_symbol_file *file, const struct mw_symbol *function)
{
    const void *original = part_of(file, function->file_offset, function->size);
    const uintptr_t start = (uintptr_t)function->code;
    for (uintptr_t page = mw_page_start(start); original && page < start + function->size;
         page += mw_page_size())
        if (!mw_sys_readable(page))
            return false;
    return original && memcmp(original, function->code, function->size) == 0;
}
