/* Reads the parts of Python's dicts, strings and frames. Every count is cut to the block that holds
 * the items, so a damaged one cannot make a loop long. */
#include <ctype.h>

#include "sources/graph/python.h"

enum {
    LONGEST_IDENTIFIER = 64,
    MOST_DIGITS = 4,
    FIRST_KEYS = 16,
    MOST_SLOTS = 4096,
    LARGEST_TRIFLE = 1024
};

uint32_t mw_object_at(const struct mw_scan *scan, uint64_t address)
{
    const uint32_t id = mw_graph_find(&scan->graph, address);
    const struct mw_node *node = mw_node_at(&scan->graph, id);
    return mw_is_object(node) && mw_object_address(node) == address ? id : 0;
}

static bool is_string(struct mw_scan *scan, uint64_t object)
{
    const uint32_t type = mw_python_type_id(scan, mw_word_at(scan, object + MW_PY_OBJECT_TYPE));
    return scan->types.items[type].flags & MW_PY_IS_STR;
}

/* A token or a hash can be a valid identifier, but it has many digits. */
static bool looks_like_identifier(const char *text)
{
    size_t digits = 0;
    for (const char *at = text; *at; at++) {
        if (!isalnum((uint8_t)*at) && *at != '_' && (uint8_t)*at < 128)
            return false;
        digits += isdigit((uint8_t)*at) != 0;
    }
    return !isdigit((uint8_t)*text) && digits <= MOST_DIGITS;
}

uint32_t mw_identifier_at(struct mw_scan *scan, uint64_t string)
{
    uint32_t id = 0;
    if (!string || mw_address_map_get(&scan->name_ids, string, &id))
        return id;
    if (!is_string(scan, string) || mw_word_at(scan, string + MW_PY_LENGTH) > LONGEST_IDENTIFIER)
        return 0;
    const char *text = mw_python_text_of(scan->python, string);
    id = text && looks_like_identifier(text) ? mw_string_id(mw_scan_strings(scan), text) : 0;
    return mw_address_map_put(&scan->name_ids, string, id < MW_LARGEST_VALUE ? id : 0);
}

bool mw_is_trifle(const struct mw_scan *scan, uint32_t node)
{
    const struct mw_node_type *type = mw_type_at(scan, node);
    return type->reader && !type->reader->link && !(type->flags & MW_PY_HAS_GC) &&
           mw_node_at(&scan->graph, node)->size <= LARGEST_TRIFLE;
}

static uint64_t room_at(const struct mw_scan *scan, uint64_t address)
{
    const uint32_t id = mw_graph_find(&scan->graph, address);
    return id ? mw_node_end(mw_node_at(&scan->graph, id)) - address : 0;
}

struct mw_entries mw_entries_of(const struct mw_scan *scan, uint64_t keys, uint64_t values)
{
    uint64_t count, first;
    bool has_hashes = true;
    if (mw_minor_of(scan) <= 10) {
        const uint64_t slots = mw_word_at(scan, keys + 8);
        count = mw_word_at(scan, keys + 32);
        first = keys + 40 +
                slots * (slots <= UINT8_MAX    ? 1
                         : slots <= UINT16_MAX ? 2
                         : slots <= UINT32_MAX ? 4
                                               : 8);
    } else {
        const uint64_t shape = mw_word_at(scan, keys + 8);
        count = mw_word_at(scan, keys + 24);
        first = keys + 32 + (UINT64_C(1) << (shape >> 8 & 63));
        has_hashes = !(shape >> 16 & UINT8_MAX);
    }
    const uint64_t step = has_hashes ? 3 * MW_WORD : 2 * MW_WORD;
    const uint64_t first_key = first + step - UINT64_C(2) * MW_WORD;
    const uint64_t room = count ? room_at(scan, first) : 0;
    count = mw_min(count, room / step);
    if (!values)
        return (struct mw_entries){count, first_key, first_key + MW_WORD, step, step};
    values += mw_minor_of(scan) >= 13 ? MW_WORD : 0;
    const uint64_t value_room = room_at(scan, values);
    return (struct mw_entries){mw_min(count, value_room / MW_WORD), first_key, values, step,
                               MW_WORD};
}

struct mw_entries mw_entries_of_dict(const struct mw_scan *scan, uint64_t dict)
{
    return mw_entries_of(scan, mw_word_at(scan, dict + MW_PY_DICT_KEYS),
                         mw_word_at(scan, dict + MW_PY_DICT_VALUES));
}

const char *mw_dict_text(struct mw_scan *scan, uint64_t dict, const char *key)
{
    const struct mw_entries entries = mw_entries_of_dict(scan, dict);
    for (uint64_t at = 0; at < mw_min(entries.count, FIRST_KEYS); at++) {
        const uint32_t name = mw_identifier_at(scan, mw_key_at(scan, entries, at));
        const uint64_t value = mw_value_at(scan, entries, at);
        if (mw_equal(mw_scan_strings(scan)->strings.items[name], key) && is_string(scan, value))
            return mw_python_text_of(scan->python, value);
    }
    return NULL;
}

static uint64_t length_of(const struct mw_scan *scan, uint64_t code, uint16_t field)
{
    const uint64_t length =
        field ? mw_word_at(scan, mw_word_at(scan, code + field) + MW_PY_LENGTH) : 0;
    return mw_min(length, MOST_SLOTS);
}

uint64_t mw_variable_count(const struct mw_scan *scan, uint64_t code)
{
    const uint16_t *names = mw_offsets_of(scan)->code.names;
    return length_of(scan, code, names[0]) + length_of(scan, code, names[1]) +
           length_of(scan, code, names[2]);
}

struct mw_slots mw_slots_of(const struct mw_scan *scan, uint64_t frame)
{
    struct mw_python_frame found;
    mw_python_step(scan->python->memory, frame, &found);
    if (!found.code || mw_word_at(scan, found.code + MW_PY_OBJECT_TYPE) != scan->python->code_type)
        return (struct mw_slots){0};
    const uint64_t named_count = mw_variable_count(scan, found.code);
    const uint64_t stack_size =
        mw_target_u32(scan->target, found.code + mw_offsets_of(scan)->code.stack_size);
    return (struct mw_slots){found.code, frame + mw_offsets_of(scan)->frame.locals, named_count,
                             named_count + mw_min(stack_size, MOST_SLOTS)};
}

/* From 3.14 on, the low bits mark a borrowed reference, or if both are set a small integer. */
uint32_t mw_slot_object(const struct mw_scan *scan, struct mw_slots slots, uint64_t at)
{
    const uint64_t word = mw_word_at(scan, slots.first + at * MW_WORD);
    return word & 2 ? 0 : mw_object_at(scan, word & ~UINT64_C(1));
}

uint32_t mw_slot_name(struct mw_scan *scan, uint64_t code, uint64_t at)
{
    const struct mw_python_objects *offsets = mw_offsets_of(scan);
    for (size_t i = 0; i < mw_countof(offsets->code.names); i++) {
        const uint64_t length = length_of(scan, code, offsets->code.names[i]);
        if (at < length)
            return mw_identifier_at(
                scan, mw_word_at(scan, mw_word_at(scan, code + offsets->code.names[i]) +
                                           offsets->tuple_items + at * MW_WORD));
        at -= length;
    }
    return 0;
}
