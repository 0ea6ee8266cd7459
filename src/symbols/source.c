#include "symbols/source.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/intervals.h"

enum { DEEPEST_NESTING = 256 };

struct unit {
    Dwarf_Die skeleton; /* has the line table */
    Dwarf_Die root;     /* the same, unless the unit is split off into a .dwo file */
    enum { UNINDEXED, WITHOUT_TYPES, INDEXED } progress;
    MW_VEC(Dwarf_Die) functions;
    mw_intervals function_intervals;
};

struct mw_source_index {
    Dwarf *dwarf;
    MW_VEC(struct unit) units;
    mw_intervals unit_intervals;
};

static bool add_intervals(mw_intervals *intervals, Dwarf_Die *die, size_t item)
{
    size_t before = intervals->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end) /* linkers put the code that they drop at 0 or 1 */
            mw_vec_push(intervals, {.start = start, .end = end, .item = (uint32_t)item});
    return intervals->count > before;
}

/* Reads the ranges of each unit, because clang and rustc do not always write .debug_aranges. */
struct mw_source_index *mw_source_index_create(Dwarf *dwarf)
{
    struct mw_source_index *index = mw_zalloc(1, sizeof *index);
    index->dwarf = dwarf;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (die.addr && add_intervals(&index->unit_intervals, &die, index->units.count))
            mw_vec_push(&index->units, {.skeleton = die, .root = die});
    mw_intervals_sort(&index->unit_intervals);
    return index;
}

void mw_source_index_destroy(struct mw_source_index *index)
{
    if (!index)
        return;
    mw_vec_each (unit, &index->units) {
        mw_vec_deinit(&unit->functions);
        mw_vec_deinit(&unit->function_intervals);
    }
    mw_vec_deinit(&index->units);
    mw_vec_deinit(&index->unit_intervals);
    free(index);
}

/* Classes are most of a C++ unit and rarely contain definitions, so the first pass skips them. */
static void index_functions(struct unit *unit, Dwarf_Die *parent, int depth, bool skips_types)
{
    Dwarf_Die die;
    if (depth == DEEPEST_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        const int tag = dwarf_tag(&die);
        const bool is_type = tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
                             tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
        if (tag == DW_TAG_subprogram) {
            if (add_intervals(&unit->function_intervals, &die, unit->functions.count))
                mw_vec_push(&unit->functions, die);
            index_functions(unit, &die, depth + 1, false); /* for lambdas and nested functions */
        } else if ((is_type && !skips_types) || tag == DW_TAG_namespace || tag == DW_TAG_module ||
                   tag == DW_TAG_lexical_block) {
            index_functions(unit, &die, depth + 1, skips_types);
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

static enum mw_language language_of(Dwarf_Die *unit)
{
    switch (dwarf_srclang(unit)) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
        return MW_LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
        return MW_LANGUAGE_CXX;
    case DW_LANG_Rust:
        return MW_LANGUAGE_RUST;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
        return MW_LANGUAGE_FORTRAN;
    default:
        return MW_LANGUAGE_UNKNOWN;
    }
}

static void index_unit(struct unit *unit)
{
    Dwarf_Die split = {0};
    uint8_t type = 0;
    if (dwarf_cu_info(unit->skeleton.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
        type == DW_UT_skeleton && split.addr)
        unit->root = split;
    const bool skips_types =
        unit->progress == UNINDEXED && language_of(&unit->root) == MW_LANGUAGE_CXX;
    unit->functions.count = unit->function_intervals.count = 0;
    index_functions(unit, &unit->root, 0, skips_types);
    mw_intervals_sort(&unit->function_intervals);
    unit->progress = skips_types ? WITHOUT_TYPES : INDEXED;
}

static const struct mw_interval *find_function(struct unit *unit, uint64_t address)
{
    const struct mw_interval *interval;
    while (!(interval = mw_intervals_find(&unit->function_intervals, address)) &&
           unit->progress != INDEXED)
        index_unit(unit);
    return interval;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

/* Prefers the mangled name, which includes the scope. Without one, a name that was demangled from
 * the symbol table is better than the plain one. */
static void name_frame(Dwarf_Die *function, struct mw_frame *frame, struct mw_stacks *stacks)
{
    const char *mangled = string_attribute(function, DW_AT_linkage_name)
                              ?: string_attribute(function, DW_AT_MIPS_linkage_name);
    const char *plain = string_attribute(function, DW_AT_name);
    /* Valgrind's suppressions name an inlined function by its plain name. */
    const char *symbol = frame->symbol ?: stacks->keeps_symbols ? mw_intern(stacks, plain) : NULL;
    if (mangled && (mw_starts_with(mangled, "_Z") || mw_starts_with(mangled, "_R")))
        mw_demangle_into(stacks, mangled, frame);
    else if (plain && !(frame->function && frame->language != MW_LANGUAGE_UNKNOWN))
        frame->function = mw_intern(stacks, plain);
    frame->symbol = symbol;
}

static void locate_frame(struct unit *unit, const char *file, uint64_t line, struct mw_frame *frame,
                         struct mw_stacks *stacks)
{
    const char *folder = string_attribute(&unit->skeleton, DW_AT_comp_dir);
    if (file && *file != '/' && folder && *folder == '/')
        frame->file = mw_intern_format(stacks, "%s/%s", folder, file);
    else
        frame->file = mw_intern(stacks, file);
    frame->line = file ? (uint32_t)line : 0;
    frame->language = frame->language ?: language_of(&unit->root);
}

/* Finds the next inlined call around `address`, looking through plain blocks. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, int depth, Dwarf_Die *ret)
{
    Dwarf_Die die;
    if (depth == DEEPEST_NESTING || dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) == 1) {
            *ret = die;
            return true;
        }
        if (tag == DW_TAG_lexical_block && find_inlined(&die, address, depth + 1, ret))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static const char *call_file(struct unit *unit, Dwarf_Die *call)
{
    Dwarf_Files *files;
    if (!dwarf_hasattr(call, DW_AT_call_file) || dwarf_getsrcfiles(&unit->root, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, number_attribute(call, DW_AT_call_file), NULL, NULL);
}

mw_frame_id mw_source_resolve(struct mw_source_index *index, uint64_t address,
                              struct mw_frame frame, struct mw_stacks *stacks)
{
    const struct mw_interval *interval = mw_intervals_find(&index->unit_intervals, address);
    if (!interval)
        return mw_intern_frame(stacks, &frame);

    struct unit *unit = &index->units.items[interval->item];
    interval = find_function(unit, address);
    if (interval) {
        Dwarf_Die scope = unit->functions.items[interval->item];
        name_frame(&scope, &frame, stacks);
        for (int depth = 0; depth < DEEPEST_NESTING && find_inlined(&scope, address, 0, &scope);
             depth++) {
            locate_frame(unit, call_file(unit, &scope), number_attribute(&scope, DW_AT_call_line),
                         &frame, stacks);
            frame = (struct mw_frame){.module = frame.module,
                                      .address = frame.address,
                                      .inlined_into = mw_intern_frame(stacks, &frame)};
            name_frame(&scope, &frame, stacks);
        }
    }
    Dwarf_Line *row = dwarf_getsrc_die(&unit->skeleton, address);
    int line = 0;
    dwarf_lineno(row, &line);
    locate_frame(unit, dwarf_linesrc(row, NULL, NULL), (uint64_t)mw_max(line, 0), &frame, stacks);
    return mw_intern_frame(stacks, &frame);
}

Dwarf *mw_source_dwarf(const struct mw_source_index *index)
{
    return index->dwarf;
}

bool mw_source_function(struct mw_source_index *index, uint64_t address, Dwarf_Die *ret)
{
    const struct mw_interval *interval = mw_intervals_find(&index->unit_intervals, address);
    struct unit *unit = interval ? &index->units.items[interval->item] : NULL;
    if (!unit || !(interval = find_function(unit, address)))
        return false;
    *ret = unit->functions.items[interval->item];
    return true;
}

bool mw_source_enter_inlined(Dwarf_Die *scope, uint64_t address)
{
    return find_inlined(scope, address, 0, scope);
}
