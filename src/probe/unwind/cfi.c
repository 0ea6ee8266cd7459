#include "probe/unwind/cfi.h"

#include <dwarf.h>

#include "base/cursor.h"

enum { LONG_ENTRY = 256 }; /* bytes of instructions */

/* They say whether the return address is signed. A walk strips every address, and need not know. */
enum { TOGGLE_SIGNING = 0x2d, TOGGLE_SIGNING_WITH_PC = 0x2c };

/* What a group of functions has in common: the CIE. */
struct common {
    uint64_t code_factor;
    int64_t data_factor;
    uint8_t return_column;
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    struct mw_cursor program;
};

struct function {
    struct common common;
    uintptr_t start;
    uintptr_t size;
    struct mw_cursor program;
};

static struct mw_cursor cursor_at(const struct mw_object *object, uintptr_t address)
{
    if (address < object->start || address >= object->end)
        return (struct mw_cursor){.failed = true};
    return mw_cursor_over((const void *)address, object->end - address);
}

static uintptr_t read_number(struct mw_cursor *cursor, uint8_t encoding)
{
    bool is_signed = encoding & DW_EH_PE_signed;
    unsigned width = encoding & 0x07;
    if (width == DW_EH_PE_uleb128)
        return mw_cursor_leb128(cursor, is_signed);
    if (width > DW_EH_PE_udata8) {
        mw_cursor_fail(cursor);
        return 0;
    }
    size_t size = width == DW_EH_PE_absptr ? sizeof(uintptr_t) : 1U << (width - 1);
    return is_signed ? (uintptr_t)mw_cursor_int(cursor, size) : mw_cursor_uint(cursor, size);
}

static uintptr_t read_pointer(struct mw_cursor *cursor, uint8_t encoding)
{
    uintptr_t here = (uintptr_t)cursor->at;
    uintptr_t value = read_number(cursor, encoding);
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        return here + value;
    if (encoding & 0x70)
        mw_cursor_fail(cursor);
    return value;
}

static struct mw_cursor read_entry(struct mw_cursor *section)
{
    uint64_t length = mw_cursor_uint(section, 4);
    if (length == 0)
        mw_cursor_fail(section);
    return mw_cursor_take(section, length == UINT32_MAX ? mw_cursor_uint(section, 8) : length);
}

static bool parse_common(struct mw_cursor section, struct common *ret)
{
    struct mw_cursor entry = read_entry(&section);
    if (mw_cursor_uint(&entry, 4) != 0)
        return false;
    uint64_t version = mw_cursor_uint(&entry, 1);
    const char *augmentation = mw_cursor_string(&entry);
    *ret = (struct common){.has_augmentation_data = *augmentation == 'z'};
    ret->code_factor = mw_cursor_varint(&entry);
    ret->data_factor = mw_cursor_signed_varint(&entry);
    uint64_t return_column = version == 1 ? mw_cursor_uint(&entry, 1) : mw_cursor_varint(&entry);
    if (return_column >= MW_REGISTER_COUNT || (*augmentation && !ret->has_augmentation_data))
        return false;
    ret->return_column = (uint8_t)return_column;

    struct mw_cursor data = *augmentation ? mw_cursor_block(&entry) : (struct mw_cursor){0};
    for (const char *letter = augmentation; *letter; letter++) {
        if (*letter == 'R')
            ret->pointer_encoding = (uint8_t)mw_cursor_uint(&data, 1);
        else if (*letter == 'P')
            read_number(&data, (uint8_t)mw_cursor_uint(&data, 1));
        else if (*letter == 'L')
            mw_cursor_uint(&data, 1);
        else if (*letter == 'S')
            ret->is_signal_frame = true;
    }
    ret->program = entry;
    return !entry.failed && !data.failed;
}

/* Parses an FDE, and succeeds if it covers `address`. */
static bool parse_function(const struct mw_object *object, struct mw_cursor entry,
                           uintptr_t address, struct function *ret)
{
    uintptr_t here = (uintptr_t)entry.at;
    uint64_t back = mw_cursor_uint(&entry, 4);
    if (!back || !parse_common(cursor_at(object, here - back), &ret->common))
        return false;
    ret->start = read_pointer(&entry, ret->common.pointer_encoding);
    ret->size = read_number(&entry, ret->common.pointer_encoding);
    if (ret->common.has_augmentation_data)
        mw_cursor_block(&entry);
    ret->program = entry;
    return !entry.failed && address - ret->start < ret->size;
}

/* Pairs of a function's start and its FDE, both counted from the header, sorted by start. */
static uintptr_t search_table(uintptr_t header, struct mw_cursor table, uintptr_t address)
{
    uintptr_t found = 0;
    for (size_t low = 0, high = mw_cursor_left(&table) / 8; low < high;) {
        size_t middle = low + (high - low) / 2;
        int32_t pair[2];
        memcpy(pair, table.at + middle * sizeof pair, sizeof pair);
        if (header + (uintptr_t)(intptr_t)pair[0] <= address) {
            found = header + (uintptr_t)(intptr_t)pair[1];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static bool find_function(const struct mw_object *object, uintptr_t address, struct function *ret)
{
    uintptr_t base = (uintptr_t)object->eh_frame_hdr;
    struct mw_cursor header = cursor_at(object, base);
    if (mw_cursor_uint(&header, 1) != 1)
        return false;
    uint8_t section_encoding = (uint8_t)mw_cursor_uint(&header, 1);
    uint8_t count_encoding = (uint8_t)mw_cursor_uint(&header, 1);
    uint8_t table_encoding = (uint8_t)mw_cursor_uint(&header, 1);
    struct mw_cursor section = cursor_at(object, read_pointer(&header, section_encoding));

    if (count_encoding != DW_EH_PE_omit && table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
        uint64_t count = read_number(&header, count_encoding);
        section =
            cursor_at(object, search_table(base, mw_cursor_take(&header, count * 8), address));
        return parse_function(object, read_entry(&section), address, ret);
    }
    while (!section.failed) /* the linker could not build the table */
        if (parse_function(object, read_entry(&section), address, ret))
            return true;
    return false;
}

struct machine {
    const struct common *common;
    uintptr_t location;
    struct mw_row *row;
    struct mw_cfi_workspace *space;
    unsigned remembered_count;
};

static void set_register(struct machine *machine, uint64_t number, struct mw_recovery recovery)
{
    if (number < MW_REGISTER_COUNT) /* the others are vector registers */
        machine->row->registers[number] = recovery;
}

static int32_t read_scaled(const struct machine *machine, struct mw_cursor *code, bool is_signed)
{
    return (int32_t)(mw_cursor_leb128(code, is_signed) * (uint64_t)machine->common->data_factor);
}

static uint8_t read_base(struct mw_cursor *code)
{
    uint64_t number = mw_cursor_varint(code);
    return (uint8_t)mw_min(number, MW_REGISTER_COUNT);
}

static struct mw_recovery read_expression(struct mw_cursor *code, enum mw_recovery_kind kind)
{
    struct mw_cursor block = mw_cursor_block(code);
    if (mw_cursor_left(&block) > UINT16_MAX)
        mw_cursor_fail(code);
    return (struct mw_recovery){
        .kind = kind, .expression_size = (uint16_t)mw_cursor_left(&block), .expression = block.at};
}

/* The instructions whose first operand is the register that they describe. */
static void describe_register(struct machine *machine, uint8_t opcode, struct mw_cursor *code)
{
    uint64_t number = mw_cursor_varint(code);
    struct mw_recovery how = {.kind = MW_AT_OFFSET};
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        how.offset = read_scaled(machine, code, opcode == DW_CFA_offset_extended_sf);
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        how.kind = MW_IS_OFFSET;
        how.offset = read_scaled(machine, code, opcode == DW_CFA_val_offset_sf);
        break;
    case DW_CFA_undefined:
        how.kind = MW_UNDEFINED;
        break;
    case DW_CFA_same_value:
        how.kind = MW_UNCHANGED;
        break;
    case DW_CFA_register:
        how = (struct mw_recovery){.kind = MW_IN_REGISTER, .base = read_base(code)};
        break;
    case DW_CFA_expression:
        how = read_expression(code, MW_AT_EXPRESSION);
        break;
    case DW_CFA_val_expression:
        how = read_expression(code, MW_IS_EXPRESSION);
        break;
    case DW_CFA_restore_extended:
        how = machine->space->initial.registers[number % MW_REGISTER_COUNT];
        break;
    default:
        mw_cursor_fail(code);
    }
    set_register(machine, number, how);
}

static void execute_extended(struct machine *machine, uint8_t opcode, struct mw_cursor *code)
{
    struct mw_recovery *cfa = &machine->row->cfa;
    switch (opcode) {
    case DW_CFA_nop:
    case TOGGLE_SIGNING:
    case TOGGLE_SIGNING_WITH_PC:
        break;
    case DW_CFA_GNU_args_size:
        mw_cursor_varint(code);
        break;
    case DW_CFA_set_loc:
        machine->location = read_pointer(code, machine->common->pointer_encoding);
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location += machine->common->code_factor *
                             mw_cursor_uint(code, 1U << (opcode - DW_CFA_advance_loc1));
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        cfa->kind = MW_IN_REGISTER;
        cfa->base = read_base(code);
        if (opcode != DW_CFA_def_cfa_register)
            cfa->offset = opcode == DW_CFA_def_cfa ? (int32_t)mw_cursor_varint(code)
                                                   : read_scaled(machine, code, true);
        break;
    case DW_CFA_def_cfa_offset:
        cfa->offset = (int32_t)mw_cursor_varint(code);
        break;
    case DW_CFA_def_cfa_offset_sf:
        cfa->offset = read_scaled(machine, code, true);
        break;
    case DW_CFA_def_cfa_expression: {
        int32_t offset = cfa->offset; /* a later def_cfa_register goes back to it */
        *cfa = read_expression(code, MW_IS_EXPRESSION);
        cfa->offset = offset;
        break;
    }
    case DW_CFA_remember_state:
        if (machine->remembered_count == MW_MOST_REMEMBERED_ROWS)
            mw_cursor_fail(code);
        else
            machine->space->remembered[machine->remembered_count++] = *machine->row;
        break;
    case DW_CFA_restore_state:
        if (machine->remembered_count == 0)
            mw_cursor_fail(code);
        else
            *machine->row = machine->space->remembered[--machine->remembered_count];
        break;
    default:
        describe_register(machine, opcode, code);
    }
}

static bool execute(struct machine *machine, struct mw_cursor *code, uintptr_t address)
{
    while (mw_cursor_left(code) && machine->location <= address) {
        uint8_t opcode = (uint8_t)mw_cursor_uint(code, 1);
        uint8_t operand = opcode & 0x3f;
        switch (opcode - operand) {
        case DW_CFA_advance_loc:
            machine->location += operand * machine->common->code_factor;
            break;
        case DW_CFA_offset:
            set_register(machine, operand,
                         (struct mw_recovery){.kind = MW_AT_OFFSET,
                                              .offset = read_scaled(machine, code, false)});
            break;
        case DW_CFA_restore:
            set_register(machine, operand,
                         machine->space->initial.registers[operand % MW_REGISTER_COUNT]);
            break;
        default:
            execute_extended(machine, opcode, code);
        }
    }
    return !code->failed;
}

static bool execute_from_bookmark(struct machine *machine, struct mw_cursor code, uintptr_t address)
{
    const uint8_t *entry = code.at;
    struct mw_cfi_bookmark *mark =
        &machine->space->marks[mw_mix((uintptr_t)entry) % mw_countof(machine->space->marks)];
    if (mark->entry == entry && mark->address <= address) {
        mw_cursor_take(&code, (size_t)(mark->next_instruction - entry));
        machine->location = mark->location;
        *machine->row = mark->row;
    }
    if (!execute(machine, &code, address))
        return false;
    if (!machine->remembered_count)
        *mark = (struct mw_cfi_bookmark){entry, code.at, address, machine->location, *machine->row};
    return true;
}

/* The data describes the link register, where there is one, and not the PC. */
static void describe_pc(struct mw_row *row, uint8_t return_column)
{
    if (return_column == MW_PC)
        return;
    const struct mw_recovery *link = &row->registers[return_column];
    row->registers[MW_PC] =
        link->kind == MW_UNCHANGED ? (struct mw_recovery){MW_IN_REGISTER, return_column} : *link;
}

bool mw_cfi_find_row(const struct mw_object *object, uintptr_t address,
                     struct mw_cfi_workspace *space)
{
    struct mw_row *row = &space->row;
    struct function function;
    if (!find_function(object, address, &function))
        return false;
    *row = (struct mw_row){.is_signal_frame = function.common.is_signal_frame};
    struct machine machine = {
        .common = &function.common, .location = function.start, .row = row, .space = space};
    space->initial = (struct mw_row){0};
    if (!execute(&machine, &function.common.program, address))
        return false;
    space->initial = *row;
    const bool is_sound = mw_cursor_left(&function.program) >= LONG_ENTRY
                              ? execute_from_bookmark(&machine, function.program, address)
                              : execute(&machine, &function.program, address);
    describe_pc(row, function.common.return_column);
    return is_sound && row->cfa.kind != MW_UNCHANGED;
}

bool mw_cfi_find_function(const struct mw_object *object, uintptr_t address,
                          struct mw_code_range *ret)
{
    struct function function;
    if (!find_function(object, address, &function))
        return false;
    *ret = (struct mw_code_range){function.start, function.size};
    return true;
}
