#include "symbols/variables.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbols/source.h"

enum { DEEPEST_NESTING = 64 };

static struct mw_variable describe(Dwarf_Die *die, const char *function, struct mw_stacks *stacks)
{
    int line = 0;
    dwarf_decl_line(die, &line);
    const char *file = dwarf_decl_file(die);
    Dwarf_Die unit;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(
        dwarf_attr(dwarf_diecu(die, &unit, NULL, NULL), DW_AT_comp_dir, &attribute));
    file = file && *file != '/' && folder ? mw_intern_format(stacks, "%s/%s", folder, file)
                                          : mw_intern(stacks, file);
    return (struct mw_variable){dwarf_diename(die), function, file, (uint32_t)mw_max(line, 0),
                                mw_type_of(die)};
}

struct wanted_global {
    uint64_t address;
    bool is_thread_local;
    const char *symbol; /* of a thread-local, to which compilers for AArch64 give no location */
};

static bool defines_symbol(Dwarf_Die *die, const char *symbol)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!name && dwarf_hasattr_integrate(die, DW_AT_external))
        name = dwarf_diename(die);
    return dwarf_tag(die) == DW_TAG_variable && !dwarf_hasattr(die, DW_AT_declaration) &&
           mw_equal(name, symbol);
}

static bool is_global_at(Dwarf_Die *die, const void *context)
{
    const struct wanted_global *wanted = context;
    Dwarf_Attribute location, indirect;
    Dwarf_Op *steps;
    size_t count;
    if (!dwarf_attr(die, DW_AT_location, &location))
        return wanted->symbol && defines_symbol(die, wanted->symbol);
    /* A thread-local's offset is followed by an operation that adds the block's address. */
    if (dwarf_getlocation(&location, &steps, &count) != 0 ||
        count != (wanted->is_thread_local ? 2 : 1))
        return false;
    Dwarf_Addr address = steps->number;
    if (steps->atom == DW_OP_addrx || steps->atom == DW_OP_GNU_addr_index)
        return dwarf_getlocation_attr(&location, steps, &indirect) == 0 &&
               dwarf_formaddr(&indirect, &address) == 0 && address == wanted->address;
    return address == wanted->address &&
           (wanted->is_thread_local ? steps[1].atom == DW_OP_form_tls_address ||
                                          steps[1].atom == DW_OP_GNU_push_tls_address
                                    : steps->atom == DW_OP_addr);
}

bool mw_find_global(struct mw_binary *binary, uint64_t address, bool is_thread_local,
                    struct mw_stacks *stacks, struct mw_variable *ret)
{
    uint64_t bias;
    const struct mw_source_index *index = mw_binary_source(binary, &bias);
    const struct wanted_global wanted = {
        is_thread_local ? address : address + bias, is_thread_local,
        is_thread_local ? mw_binary_thread_local_at(binary, address, &(uint64_t){0}) : NULL};
    Dwarf_Die die;
    if (!index || !mw_dwarf_find(mw_source_dwarf(index), is_global_at, &wanted, &die))
        return false;
    *ret = describe(&die, NULL, stacks);
    return true;
}

struct listing {
    uint64_t address;
    Dwarf_Op frame_base;
    struct mw_stacks *stacks;
    mw_locals *locals;
    uint64_t bias; /* from the file's addresses to the debug data's */
};

static bool place_piece(const struct listing *listing, Dwarf_Op step, struct mw_piece *piece)
{
    const bool is_in_frame = step.atom == DW_OP_fbreg;
    const unsigned atom = is_in_frame ? listing->frame_base.atom : step.atom;
    piece->displacement = step.number;
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) {
        piece->place = is_in_frame ? MW_NEAR_REGISTER : MW_IN_REGISTER;
        piece->number = atom - DW_OP_reg0;
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31 && !is_in_frame) {
        piece->place = MW_NEAR_REGISTER;
        piece->number = atom - DW_OP_breg0;
    } else if (atom == DW_OP_call_frame_cfa) {
        piece->place = MW_NEAR_FRAME;
    } else {
        return false;
    }
    return true;
}

/* For an operation that gives the piece's value, and not its place. */
static bool place_value(const struct listing *listing, Dwarf_Op step, struct mw_piece *piece)
{
    piece->place = step.atom == DW_OP_addr ? MW_CONSTANT_ADDRESS : MW_IN_REGISTER;
    piece->number = (unsigned)step.atom - DW_OP_breg0;
    piece->displacement = step.number - (step.atom == DW_OP_addr ? listing->bias : 0);
    return step.atom == DW_OP_addr || (step.atom >= DW_OP_breg0 && step.atom <= DW_OP_breg31);
}

/* A piece that takes more to compute is left out. */
static void add_local(const struct listing *listing, Dwarf_Die *die, const char *function)
{
    Dwarf_Attribute location;
    Dwarf_Op *steps;
    size_t count;
    if (!dwarf_diename(die) || !dwarf_attr(die, DW_AT_location, &location) ||
        dwarf_getlocation_addr(&location, listing->address, &steps, &count, 1) != 1)
        return;
    struct mw_local local = {describe(die, function, listing->stacks)};
    for (size_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && steps[end].atom != DW_OP_piece)
            end++;
        local.piece.size = end < count ? steps[end].number : mw_type_size(local.variable.type);
        if (end == first + 1 ? place_piece(listing, steps[first], &local.piece)
                             : end == first + 2 && steps[first + 1].atom == DW_OP_stack_value &&
                                   place_value(listing, steps[first], &local.piece))
            mw_vec_push(listing->locals, local);
        local.piece.offset += local.piece.size;
    }
}

static void list_scope(const struct listing *listing, Dwarf_Die *scope, const char *function,
                       int depth)
{
    Dwarf_Die child;
    for (int end = depth == DEEPEST_NESTING || dwarf_child(scope, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            add_local(listing, &child, function);
        else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
                 dwarf_haspc(&child, listing->address) == 1)
            list_scope(listing, &child,
                       tag == DW_TAG_lexical_block ? function : dwarf_diename(&child), depth + 1);
    }
}

bool mw_list_locals(struct mw_binary *binary, uint64_t address, struct mw_stacks *stacks,
                    mw_locals *ret)
{
    ret->count = 0;
    uint64_t bias;
    struct mw_source_index *index = mw_binary_source(binary, &bias);
    struct listing listing = {address + bias, {0}, stacks, ret, bias};
    Dwarf_Die function;
    if (!index || !mw_source_function(index, listing.address, &function))
        return false;
    Dwarf_Attribute base;
    Dwarf_Op *steps;
    size_t count;
    if (dwarf_attr(&function, DW_AT_frame_base, &base) &&
        dwarf_getlocation_addr(&base, listing.address, &steps, &count, 1) == 1 && count == 1)
        listing.frame_base = *steps;
    list_scope(&listing, &function, dwarf_diename(&function), 0);
    return true;
}

Dwarf_Die mw_returned_type(struct mw_binary *binary, uint64_t address, uint64_t size)
{
    uint64_t bias;
    struct mw_source_index *index = mw_binary_source(binary, &bias);
    Dwarf_Die function;
    Dwarf_Die type = {0};
    bool has_more = index && mw_source_function(index, address + bias, &function);
    for (int depth = 0; has_more && !type.addr && depth < DEEPEST_NESTING; depth++) {
        type = mw_type_behind(mw_type_of(&function), size);
        has_more = mw_source_enter_inlined(&function, address + bias);
    }
    return type;
}
