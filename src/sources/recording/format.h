/* The finished recording: evidence with its symbols resolved, compressed, in one file.
 * docs/recording-format.md is the definition, and every version of it must open for ever. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/evidence.h"

/* As in PNG, the last bytes are those that a transfer in text mode would spoil. */
#define MW_FORMAT_MAGIC "\x89MWHY\r\n\x1a"

enum { MW_FORMAT_VERSION = 1, MW_FORMAT_MAGIC_SIZE = 8, MW_FORMAT_HEADER_SIZE = 32 };

enum mw_chunk_tag {
    MW_CHUNK_STRINGS = 1,
    MW_CHUNK_FRAMES,
    MW_CHUNK_STACKS,
    MW_CHUNK_GAP,
    MW_CHUNK_PROCESS,
    MW_CHUNK_RESIDENT,
    MW_CHUNK_DOMAIN,
    MW_CHUNK_SITES,
    MW_CHUNK_TIMELINE,
    MW_CHUNK_FAILURE,
    MW_CHUNK_SOURCES,
    MW_CHUNK_RESIDENCY,
    MW_CHUNK_KILL,
    MW_CHUNK_POOL,
    MW_CHUNK_HELD,
    MW_CHUNK_BUFFERS,
    MW_CHUNK_FREERS,
    MW_CHUNK_POOL_FAILURE,
    MW_CHUNK_SIZES,
    MW_CHUNK_MAP,
    MW_CHUNK_STALL,
    MW_CHUNK_THREAD,
    MW_CHUNK_CHECK,
    MW_CHUNK_LEAKS,
    MW_CHUNK_MISUSE,
};

void mw_format_encode(const struct mw_evidence *evidence, struct mw_buffer *ret);

/* Adds to the evidence. `name` is for messages. */
MW_MUST_CHECK struct mw_error *mw_format_decode(const char *name, const struct mw_buffer *file,
                                                struct mw_evidence *evidence);

/* The inner half of decoding: the chunks, already checked and decompressed. */
MW_MUST_CHECK bool mw_format_decode_chunks(const void *chunks, size_t size,
                                           struct mw_evidence *evidence);

/* The file around the chunks. */
void mw_format_seal(const struct mw_buffer *chunks, struct mw_buffer *ret);
