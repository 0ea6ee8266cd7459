/* The header, checksum and compression around a recording's chunks.
 *
 *     magic (8) | version (4) | CRC-32 of all that follows (4) | chunks' size (8) |
 *     compressed size (8) | one zstd frame
 */
#include <inttypes.h>

#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"
#include "sources/recording/format.h"

enum { COMPRESSION_LEVEL = 3 };
#define LARGEST_CHUNKS (16 * MW_GIB)

static uint32_t checksum(const void *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

void mw_format_seal(const struct mw_buffer *chunks, struct mw_buffer *ret)
{
    size_t room = ZSTD_compressBound(chunks->size);
    mw_autofree char *frame = mw_zalloc(room, 1);
    size_t size = ZSTD_compress(frame, room, chunks->bytes, chunks->size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        mw_out_of_memory();
    mw_autobuffer body = {0};
    mw_buffer_add_uint(&body, chunks->size, 8);
    mw_buffer_add_uint(&body, size, 8);
    mw_buffer_add(&body, frame, size);

    mw_buffer_add(ret, MW_FORMAT_MAGIC, MW_FORMAT_MAGIC_SIZE);
    mw_buffer_add_uint(ret, MW_FORMAT_VERSION, 4);
    mw_buffer_add_uint(ret, checksum(body.bytes, body.size), 4);
    mw_buffer_add(ret, body.bytes, body.size);
}

struct mw_error *mw_format_decode(const char *name, const struct mw_buffer *file,
                                  struct mw_evidence *evidence)
{
    if (!file->size)
        return mw_error_create("%s is empty", name);
    if (memcmp(file->bytes, MW_FORMAT_MAGIC, mw_min(file->size, MW_FORMAT_MAGIC_SIZE)) != 0)
        return mw_error_create("%s is not a memwhy recording", name);
    struct mw_cursor cursor = mw_cursor_over(file->bytes, file->size);
    mw_cursor_take(&cursor, MW_FORMAT_MAGIC_SIZE);
    uint64_t version = mw_cursor_uint(&cursor, 4);
    if (version > MW_FORMAT_VERSION)
        return mw_error_create("%s has format version %" PRIu64 ", newer than this memwhy's %d: "
                               "upgrade memwhy",
                               name, version, MW_FORMAT_VERSION);
    uint64_t expected = mw_cursor_uint(&cursor, 4);
    uint32_t actual = checksum(cursor.at, mw_cursor_left(&cursor));
    uint64_t size = mw_cursor_uint(&cursor, 8);
    uint64_t compressed = mw_cursor_uint(&cursor, 8);
    if (cursor.failed || (compressed > mw_cursor_left(&cursor) && compressed < LARGEST_CHUNKS))
        return mw_error_create("%s is cut short after %zu bytes", name, file->size);
    if (actual != expected || version == 0)
        return mw_error_create("%s is damaged: its checksum does not match", name);

    if (size <= LARGEST_CHUNKS && compressed == mw_cursor_left(&cursor) &&
        ZSTD_getFrameContentSize(cursor.at, compressed) == size) {
        mw_autofree char *chunks = mw_zalloc(size, 1);
        if (ZSTD_decompress(chunks, size, cursor.at, compressed) == size &&
            mw_format_decode_chunks(chunks, size, evidence))
            return NULL;
    }
    return mw_error_create("%s is damaged: its contents make no sense", name);
}
