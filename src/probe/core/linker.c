#include "probe/core/linker.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/text.h"
#include "probe/core/sys.h"

enum { HIDDEN_VERSION = 0x8000, MOST_STEPS = 2 /* between a library and one that it needs */ };

static const struct link_map *last_at_start;
static bool is_late;

const struct link_map *mw_linker_first(void)
{
    return _r_debug.r_map;
}

const struct link_map *mw_linker_self(void)
{
    const struct link_map *object = mw_linker_first();
    while (object->l_ld != _DYNAMIC)
        object = object->l_next;
    return object;
}

bool mw_linker_is_late(void)
{
    return is_late;
}

const struct link_map *mw_linker_after_probe(void)
{
    return (is_late ? mw_linker_first() : mw_linker_self())->l_next;
}

bool mw_linker_is_early(const struct link_map *object)
{
    for (const struct link_map *early = last_at_start; early; early = early->l_prev)
        if (early == object)
            return true;
    return false;
}

struct symbol_tables {
    const ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
    const uint32_t *gnu_hash;
    const uint32_t *sysv_hash;
};

static uintptr_t dynamic_value(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these addresses in place, unless the section is read-only. */
static const void *dynamic_table(const struct link_map *object, ElfW(Sxword) tag)
{
    const uintptr_t address = dynamic_value(object, tag);
    return (void *)(address && address < object->l_addr ? address + object->l_addr : address);
}

static struct symbol_tables find_tables(const struct link_map *object)
{
    const uint32_t *gnu_hash = dynamic_table(object, DT_GNU_HASH);
    return (struct symbol_tables){dynamic_table(object, DT_SYMTAB),
                                  dynamic_table(object, DT_STRTAB),
                                  dynamic_table(object, DT_VERSYM), gnu_hash,
                                  gnu_hash ? NULL : dynamic_table(object, DT_HASH)};
}

bool mw_linker_same_name(const char *one, const char *other)
{
    while (*one && *one == *other)
        one++, other++;
    return *one == *other;
}

static bool defines(const struct symbol_tables *tables, uint32_t number, const char *name)
{
    const ElfW(Sym) *symbol = &tables->symbols[number];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           !(tables->versions && tables->versions[number] & HIDDEN_VERSION) &&
           mw_linker_same_name(tables->names + symbol->st_name, name);
}

/* Words: bucket count, first hashed symbol, filter size, filter shift; filter; buckets; chains. */
static uint32_t search_gnu_hash(const struct symbol_tables *tables, const char *name)
{
    const uint32_t *header = tables->gnu_hash;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(header + 4) + header[2]);
    const uint32_t *chains = buckets + header[0];
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;

    for (uint32_t number = header[0] ? buckets[hash % header[0]] : 0; number; number++) {
        uint32_t link = chains[number - header[1]];
        if ((link | 1) == (hash | 1) && defines(tables, number, name))
            return number;
        if (link & 1)
            break;
    }
    return STN_UNDEF;
}

/* Objects with only a SysV hash table are rare enough for a linear search. */
static uint32_t search_all(const struct symbol_tables *tables, const char *name)
{
    for (uint32_t number = 1; tables->sysv_hash && number < tables->sysv_hash[1]; number++)
        if (defines(tables, number, name))
            return number;
    return STN_UNDEF;
}

void *mw_linker_defined_in(const struct link_map *object, const char *name)
{
    struct symbol_tables tables = find_tables(object);
    if (!tables.symbols || !tables.names)
        return NULL;
    uint32_t number = tables.gnu_hash ? search_gnu_hash(&tables, name) : search_all(&tables, name);
    if (number == STN_UNDEF)
        return NULL;
    const ElfW(Sym) *symbol = &tables.symbols[number];
    void *address = (void *)(object->l_addr + symbol->st_value);
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? mw_call_ifunc(address) : address;
}

const struct link_map *mw_linker_provider(const struct link_map *start, const char *name)
{
    /* An object that is being unloaded stays in the list for a moment after it was unmapped. */
    bool unloading = mw_peek(_r_debug.r_state) == RT_DELETE;
    for (const struct link_map *object = start; object; object = object->l_next)
        if (object->l_ld != _DYNAMIC && (!unloading || mw_sys_readable((uintptr_t)object->l_ld)) &&
            mw_linker_defined_in(object, name))
            return object;
    return NULL;
}

static bool goes_by(const struct link_map *object, const char *name)
{
    const uintptr_t soname = dynamic_value(object, DT_SONAME);
    const char *names = find_tables(object).names;
    if (soname && names)
        return mw_linker_same_name(names + soname, name);
    return mw_linker_same_name(mw_basename(object->l_name), mw_basename(name));
}

/* Whether `user` needs `library`, through at most `steps` others. */
static bool needs(const struct link_map *user, const struct link_map *library, unsigned steps)
{
    const char *names = find_tables(user).names;
    for (const ElfW(Dyn) *entry = user->l_ld; names && entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED)
            continue;
        if (goes_by(library, names + entry->d_un.d_val))
            return true;
        const struct link_map *between = steps ? mw_linker_first() : NULL;
        while (between && !goes_by(between, names + entry->d_un.d_val))
            between = between->l_next;
        if (between && needs(between, library, steps - 1))
            return true;
    }
    return false;
}

bool mw_linker_needs(const struct link_map *user, const struct link_map *library)
{
    return needs(user, library, MOST_STEPS);
}

/* They come before the hashed symbols. */
bool mw_linker_imports(const struct link_map *object, const char *name)
{
    const struct symbol_tables tables = find_tables(object);
    const uint32_t *hash = tables.gnu_hash ?: tables.sysv_hash;
    for (uint32_t number = 1; hash && tables.symbols && tables.names && number < hash[1]; number++)
        if (tables.symbols[number].st_shndx == SHN_UNDEF &&
            mw_linker_same_name(tables.names + tables.symbols[number].st_name, name))
            return true;
    return false;
}

const struct link_map *mw_linker_provider_for(const struct link_map *user, const char *name,
                                              bool or_any)
{
    const struct link_map *const first = mw_linker_provider(mw_linker_after_probe(), name);
    if (!first || !user || mw_peek(_r_debug.r_state) == RT_DELETE ||
        (or_any && !mw_linker_provider(first->l_next, name)))
        return or_any ? first : NULL;
    /* One that is there from the start, such as a preloaded layer, comes first for everyone. */
    if (mw_linker_is_early(first))
        return first;
    for (unsigned distance = 0; distance <= MOST_STEPS + 1; distance++)
        for (const struct link_map *any = first; any; any = mw_linker_provider(any->l_next, name))
            if (distance ? needs(user, any, distance - 1) : user == any)
                return any;
    return or_any ? first : NULL;
}

void *mw_linker_next(const char *name)
{
    const struct link_map *object = mw_linker_provider(mw_linker_after_probe(), name);
    return object ? mw_linker_defined_in(object, name) : NULL;
}

void mw_linker_visit_imports(const struct link_map *object,
                             void (*visit)(const struct mw_import *, void *), void *context)
{
    const struct symbol_tables tables = find_tables(object);
    for (int is_plt = 1; tables.symbols && tables.names && is_plt >= 0; is_plt--) {
        const ElfW(Rela) *entries = dynamic_table(object, is_plt ? DT_JMPREL : DT_RELA);
        const size_t count =
            dynamic_value(object, is_plt ? DT_PLTRELSZ : DT_RELASZ) / sizeof *entries;
        /* Those that only add the object's address come first. */
        for (size_t i = is_plt ? 0 : dynamic_value(object, DT_RELACOUNT); entries && i < count;
             i++) {
            const ElfW(Sym) *symbol = &tables.symbols[ELF64_R_SYM(entries[i].r_info)];
            if (mw_is_address_relocation(ELF64_R_TYPE(entries[i].r_info)) && !entries[i].r_addend &&
                ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT)
                visit(&(struct mw_import){(void **)(object->l_addr + entries[i].r_offset),
                                          tables.names + symbol->st_name, is_plt,
                                          symbol->st_shndx == SHN_UNDEF},
                      context);
        }
    }
}

static void bind_to(const struct mw_import *import, void *libc)
{
    void *function = import->is_undefined ? mw_linker_defined_in(libc, import->name) : NULL;
    uintptr_t page = mw_page_start((uintptr_t)import->slot);
    if (function && function != *import->slot &&
        mw_syscall(mprotect, page, mw_page_size(), PROT_READ | PROT_WRITE) == 0) {
        *import->slot = function;
        mw_syscall(mprotect, page, mw_page_size(), PROT_READ);
    }
}

void mw_linker_bind_to_libc(void)
{
    const struct link_map *self = mw_linker_self();
    const struct link_map *libc = mw_linker_provider(mw_linker_first(), "gnu_get_libc_version");
    for (const struct link_map *later = libc; later; later = later->l_next)
        is_late |= later == self;
    for (last_at_start = is_late ? libc : self; !is_late && last_at_start->l_next;)
        last_at_start = last_at_start->l_next;
    if (libc)
        mw_linker_visit_imports(self, bind_to, (void *)libc);
}

const ElfW(Phdr) * mw_linker_segments(uintptr_t start, size_t *count_ret)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)start;
    *count_ret = 0;
    if (start % mw_page_size() || !mw_sys_readable(start) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        !mw_sys_readable(start + header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) - 8))
        return NULL;
    *count_ret = header->e_phnum;
    return (const ElfW(Phdr) *)(start + header->e_phoff);
}

uintptr_t mw_linker_first_page(const struct link_map *object)
{
    if (object == mw_linker_first() && !object->l_addr)
        return mw_page_start(getauxval(AT_PHDR));
    return object->l_addr;
}

bool mw_linker_search(uintptr_t address, struct mw_object *ret)
{
    *ret = (struct mw_object){0};
    for (const struct link_map *object = mw_linker_first(); object; object = object->l_next) {
        uintptr_t start = mw_linker_first_page(object);
        if (start <= address && start > ret->start)
            *ret = (struct mw_object){.link = object, .start = start};
    }
    size_t count = 0;
    const ElfW(Phdr) *segments = ret->link ? mw_linker_segments(ret->start, &count) : NULL;
    bool is_in_segment = false; /* other mappings may lie between them */
    for (size_t i = 0; i < count; i++) {
        uintptr_t at = ret->link->l_addr + segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD) {
            ret->end = mw_max(ret->end, at + segments[i].p_memsz);
            is_in_segment |= address - at < segments[i].p_memsz;
        } else if (segments[i].p_type == PT_GNU_EH_FRAME) {
            ret->eh_frame_hdr = (const uint8_t *)at;
        }
    }
    return is_in_segment;
}
