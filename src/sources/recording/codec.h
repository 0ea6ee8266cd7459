/* Passes the fields of a chunk in either direction: from the model to bytes, or back. So the layout
 * of each chunk is written down once, in chunks.c, and writer and reader cannot disagree. */
#pragma once

#include "base/cursor.h"
#include "model/evidence.h"

struct mw_codec {
    struct mw_evidence *evidence; /* not changed when writing */
    bool is_reading;
    struct mw_buffer out;
    struct mw_cursor in;

    /* When reading: from the file's ids to the evidence's, which may hold other recordings too. */
    MW_VEC(const char *) strings;
    MW_VEC(mw_frame_id) frames;
    MW_VEC(mw_stack) stacks;

    /* What the next chunk belongs to. */
    struct mw_process *process;
    struct mw_domain *domain;
    struct mw_failure *failure;
    struct mw_contents *contents; /* of the last failure or pool */
    struct mw_look *look;
    size_t item; /* of a list that has a chunk for each; when writing */
};

/* Writes `value`, or reads one in its place. A value that is not below `limit` is damage. */
static inline uint64_t mw_codec_pass(struct mw_codec *codec, uint64_t value, uint64_t limit)
{
    if (!codec->is_reading) {
        mw_buffer_add_varint(&codec->out, value);
        return value;
    }
    value = mw_cursor_varint(&codec->in);
    if (value < limit || limit == UINT64_MAX)
        return value;
    mw_cursor_fail(&codec->in);
    return 0;
}

/* For fields that a later format has added at the end of a chunk. */
static inline bool mw_codec_has_more(const struct mw_codec *codec)
{
    return !codec->is_reading || mw_cursor_left(&codec->in);
}

/* The macros work on the variable `codec`, and store into `field` only when reading. */
#define MW_PASS(field, written, limit, read)                                                       \
    do {                                                                                           \
        const uint64_t value =                                                                     \
            mw_codec_pass(codec, codec->is_reading ? 0 : (uint64_t)(written), limit);              \
        if (codec->is_reading)                                                                     \
            (field) = (__typeof__(field))(read);                                                   \
    } while (0)

#define NUMBER(field) MW_PASS(field, field, UINT64_MAX, value)
/* A later release may know more values. Those are read as 0. */
#define CHOICE(field, count) MW_PASS(field, field, UINT64_MAX, value < (count) ? value : 0)
#define STRING(field)                                                                              \
    MW_PASS(field, mw_string_id(&codec->evidence->stacks, field), codec->strings.count,            \
            codec->strings.items[value])
#define FRAME(field) MW_PASS(field, field, codec->frames.count, codec->frames.items[value])
#define STACK(field) MW_PASS(field, field, codec->stacks.count, codec->stacks.items[value])

/* A number as its distance from `base` in units: doubled if it is above, and doubled less one if it
 * is below. */
#define STEP(field, base, unit)                                                                    \
    MW_PASS(field,                                                                                 \
            (field) >= (base) ? ((field) - (base)) / (unit)*2 : ((base) - (field)) / (unit)*2 - 1, \
            UINT64_MAX,                                                                            \
            value % 2 ? (base) - (value + 1) / 2 * (unit) : (base) + value / 2 * (unit))

/* What was read is damaged unless the condition holds. */
#define REQUIRE(condition)                                                                         \
    ((condition) || !codec->is_reading ? (void)0 : (void)mw_cursor_fail(&codec->in))

/* Goes through the list when writing. When reading, adds items to it until the chunk ends. */
#define EACH(item, list)                                                                           \
    for (__typeof__((list)->items) item = NULL; /* NOLINT(bugprone-macro-parentheses) */           \
         codec->is_reading ? mw_cursor_left(&codec->in) && ((item) = mw_vec_push(list, {0}))       \
                           : (list)->count && ((item) = (item) ? (item) + 1 : (list)->items) <=    \
                                                  mw_vec_last(list);)

/* The one item of the list that the chunk is about: a new one when reading. */
#define ONE_OF(list) (codec->is_reading ? mw_vec_push(list, {0}) : &(list)->items[codec->item])
