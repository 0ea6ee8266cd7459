/* The finished recording: evidence with its symbols resolved, compressed, in one file.
 * docs/recording-format.md is the definition, and every version of it must open for ever. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/evidence.h"

/* As in PNG, the last bytes are those that a transfer in text mode would spoil. */
#define MW_FORMAT_MAGIC "\x89MWHY\r\n\x1a"

enum { MW_FORMAT_VERSION = 2, MW_FORMAT_MAGIC_SIZE = 8, MW_FORMAT_HEADER_SIZE = 32 };

void mw_format_encode(const struct mw_evidence *evidence, struct mw_buffer *ret);

/* Adds to the evidence. `name` is for messages. */
MW_MUST_CHECK struct mw_error *mw_format_decode(const char *name, const struct mw_buffer *file,
                                                struct mw_evidence *evidence);

/* For tests: the inner half of decoding, and the outer half of encoding. */
MW_MUST_CHECK bool mw_format_decode_chunks(const void *chunks, size_t size,
                                           struct mw_evidence *evidence);
void mw_format_seal(const struct mw_buffer *chunks, struct mw_buffer *ret);
