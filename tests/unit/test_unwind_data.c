/* The probe's view of loaded objects, against the loader's and against libdw's. */
#include "support.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <fcntl.h>

#include <elfutils/libdw.h>

#include "base/file.h"
#include "probe/core/maps.h"
#include "probe/core/proc.h"
#include "probe/core/sys.h"
#include "probe/unwind/step.h"

static struct mw_object libc(void)
{
    struct mw_object object;
    assert_true(mw_linker_search((uintptr_t)dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &object));
    return object;
}

TEST(symbols_are_those_of_dlsym)
{
    const struct link_map *link = libc().link;
    void *handle = dlopen(link->l_name, RTLD_NOW | RTLD_NOLOAD);
    /* Plain, with several versions, chosen at load time, and missing. */
    static const char *const names[] = {"valloc", "posix_spawn", "memcpy", "no_such_name"};
    for (size_t i = 0; i < mw_countof(names); i++)
        assert_ptr_equal(mw_linker_defined_in(link, names[i]), dlsym(handle, names[i]));
    assert_null(mw_linker_defined_in(mw_linker_first(), "dlopen"));
    dlclose(handle);
}

/* In place of the probe's own, which needs a ledger: the pieces end in the middle of lines. */
bool mw_proc_search(enum mw_proc_file file, bool (*visit)(const char *, size_t, void *),
                    void *context)
{
    mw_autobuffer text = {0};
    assert_int_equal(mw_file_read(mw_proc_file_path(file), SIZE_MAX, &text), 0);
    for (size_t at = 0; at < text.size; at += 7)
        if (visit((const char *)text.bytes + at, mw_min(text.size - at, 7u), context))
            return true;
    return false;
}

TEST(addresses_find_their_files)
{
    struct mw_object object;
    assert_true(mw_linker_search((uintptr_t)libc, &object));
    assert_ptr_equal(object.link, mw_linker_first());
    char path[4096];
    assert_true(mw_mapped_file(libc().start, path, sizeof path));
    assert_non_null(strstr(path, "/libc"));
    assert_false(mw_linker_search((uintptr_t)mw_sys_map(1), &object));
    assert_false(mw_sys_readable(4096) || mw_sys_readable(0));
}

static void compare_cfa(const struct mw_row *row, Dwarf_Frame *frame)
{
    Dwarf_Op *operations;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    bool is_register = count == 1 && operations->atom == DW_OP_bregx;
    assert_int_equal(row->cfa.kind, is_register ? MW_IN_REGISTER : MW_IS_EXPRESSION);
    assert_true(!is_register || (row->cfa.base == operations->number &&
                                 (Dwarf_Word)row->cfa.offset == operations->number2));
}

static void compare_saved(const struct mw_row *row, Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;
    assert_int_equal(dwarf_frame_register(frame, number, room, &operations, &count), 0);
    bool at_offset = count == 2 && operations[1].atom == DW_OP_plus_uconst && operations == room;
    if (at_offset || row->registers[number].offset)
        assert_true(row->registers[number].kind == MW_AT_OFFSET &&
                    (Dwarf_Word)row->registers[number].offset == operations[1].number);
}

TEST(rows_agree_with_libdw)
{
    const struct mw_object object = libc();
    elf_version(EV_CURRENT);
    mw_autoclose int fd = open(object.link->l_name, O_RDONLY | O_CLOEXEC);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    int compared = 0;
    for (int i = 0; i < 50000; i++) {
        uintptr_t address = object.start + random_below(object.end - object.start);
        mw_autofree Dwarf_Frame *frame = NULL;
        bool found = dwarf_cfi_addrframe(cfi, address - object.link->l_addr, &frame) == 0;
        static struct mw_cfi_workspace space;
        assert_int_equal(mw_cfi_find_row(&object, address, &space), found);
        if (found) {
            compare_cfa(&space.row, frame);
            compare_saved(&space.row, frame, MW_FP);
            compare_saved(&space.row, frame, dwarf_frame_info(frame, NULL, NULL, NULL));
            compared++;
        }
    }
    assert_true(compared > 10000);
    dwarf_cfi_end(cfi);
    elf_end(elf);
}

/* The sanitizers see any read outside the copy. */
TEST(damaged_unwind_data_is_survived)
{
    const struct mw_object real = libc();
    const size_t size = 100 * MW_KIB;
    mw_autofree uint8_t *copy = memcpy(mw_zalloc(size, 1), real.eh_frame_hdr, size);
    const struct mw_object object = {real.link, (uintptr_t)copy, (uintptr_t)copy + size, copy};
    int found = 0;
    for (int i = 0; i < 50000; i++) {
        copy[12 + random_below(size - 12)] ^= (uint8_t)(i % 4 ? 0 : random_below(256));
        struct mw_cfi_workspace space = {0};
        uintptr_t distance = random_below((uintptr_t)real.eh_frame_hdr - real.start);
        found += mw_cfi_find_row(&object, (uintptr_t)copy - distance, &space);
    }
    assert_in_range(found, 1000, 49999);
}

TEST(expressions_are_evaluated_and_bad_ones_refused)
{
    uintptr_t stack[4] = {0, (uintptr_t)&stack[4], 0, 0x1234};
    struct mw_window window = {0};
    const uint8_t realigned[] = {DW_OP_breg0 + MW_FP, 0x78, DW_OP_deref};
    struct mw_row row = {
        .cfa = {.kind = MW_IS_EXPRESSION,
                .expression = realigned,
                .expression_size = sizeof realigned},
        .registers[MW_PC] = {.kind = MW_AT_OFFSET, .offset = -8},
    };
    struct mw_registers registers = {.values[MW_FP] = (uintptr_t)&stack[2]};
    assert_int_equal(mw_step(&row, &registers, &window), MW_STEP_NEEDS_REGISTER);
    registers.known = MW_BIT(MW_FP);
    assert_int_equal(mw_step(&row, &registers, &window), MW_STEPPED);
    assert_int_equal(registers.values[MW_PC], 0x1234);
    registers.values[MW_FP] = 0x10000;
    assert_int_equal(mw_step(&row, &registers, &window), MW_STEP_BROKEN);
}

RUN_TESTS(CASE(symbols_are_those_of_dlsym), CASE(addresses_find_their_files),
          CASE(rows_agree_with_libdw), CASE(damaged_unwind_data_is_survived),
          CASE(expressions_are_evaluated_and_bad_ones_refused))
