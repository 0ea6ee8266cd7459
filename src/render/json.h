/* What the parts of the JSON format share. Its keys are a contract: add, but never change. See
 * docs/json.md. */
#pragma once

#include <jansson.h>

#include "render/render.h"

struct mw_json_writer {
    const struct mw_view *view;
    const struct mw_stacks *stacks;
    struct mw_blame blame;
    json_t **frames; /* by id: one object serves every stack that has the frame */
};

/* These take over the value. */
void mw_json_set(json_t *object, const char *key, json_t *value);
void mw_json_append(json_t *array, json_t *value);

/* These return a new, empty member. */
json_t *mw_json_array(json_t *object, const char *key);
json_t *mw_json_object(json_t *object, const char *key);
json_t *mw_json_item(json_t *array);

/* What is not known is left out: MW_UNKNOWN, 0 and NULL in turn. */
void mw_json_integer(json_t *object, const char *key, uint64_t value);
void mw_json_nonzero(json_t *object, const char *key, uint64_t value);
void mw_json_string(json_t *object, const char *key, const char *text);

void mw_json_stack(struct mw_json_writer *writer, json_t *object, const char *key, mw_stack stack);

void mw_json_contents(struct mw_json_writer *writer, json_t *object,
                      const struct mw_contents *contents);

/* A process's failure, kill, leaks, errors and threads. */
void mw_json_faults(struct mw_json_writer *writer, json_t *object,
                    const struct mw_process *process);
