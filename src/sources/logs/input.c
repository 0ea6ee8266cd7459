#include "sources/logs/input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <zlib.h>
#include <zstd.h>

#include "base/utf8.h"

enum { PIECE = 64 << 10, SAMPLE = 256, GZIP_WRAPPER = 16 };

struct mw_input {
    int fd;
    const char *trouble;
    struct mw_buffer raw;
    size_t raw_used;
    bool started;

    enum { PLAIN, GZIP, ZSTD } packing;
    z_stream gzip;
    ZSTD_DStream *zstd;
    bool inside_frame;

    enum { UTF8, UTF16_LITTLE, UTF16_BIG } encoding;
    struct mw_buffer wide; /* UTF-16 that is not yet converted */
};

struct mw_input *mw_input_create(int fd)
{
    struct mw_input *input = mw_zalloc(1, sizeof *input);
    input->fd = fd;
    return input;
}

void mw_input_destroy(struct mw_input *input)
{
    if (input->packing == GZIP)
        inflateEnd(&input->gzip);
    ZSTD_freeDStream(input->zstd);
    mw_buffer_deinit(&input->raw);
    mw_buffer_deinit(&input->wide);
    free(input);
}

const char *mw_input_trouble(const struct mw_input *input)
{
    return input->trouble;
}

static bool read_raw(struct mw_input *input, struct mw_buffer *out)
{
    ssize_t size = TEMP_FAILURE_RETRY(read(input->fd, mw_buffer_reserve(out, PIECE), PIECE));
    if (size < 0)
        input->trouble = strerror(errno);
    mw_buffer_resize(out, out->size + (size_t)mw_max(size, 0));
    return size > 0;
}

/* Both of these take what they can of the raw bytes, and return how much they have made. */
static size_t inflate_some(struct mw_input *input, char *room)
{
    z_stream *stream = &input->gzip;
    stream->next_in = (Bytef *)input->raw.bytes + input->raw_used;
    stream->avail_in = (uInt)(input->raw.size - input->raw_used);
    stream->next_out = (Bytef *)room;
    stream->avail_out = PIECE;
    int status = inflate(stream, Z_NO_FLUSH);
    input->raw_used = input->raw.size - stream->avail_in;
    if (status == Z_OK || status == Z_STREAM_END)
        input->inside_frame = status == Z_OK;
    else if (status != Z_BUF_ERROR)
        input->trouble = "its gzip data is damaged";
    size_t made = PIECE - stream->avail_out;
    if (status == Z_STREAM_END) /* another member may follow */
        inflateReset(stream);
    return made;
}

static size_t unzstd_some(struct mw_input *input, char *room)
{
    ZSTD_inBuffer from = {input->raw.bytes, input->raw.size, input->raw_used};
    ZSTD_outBuffer to = {room, PIECE, 0};
    size_t status = ZSTD_decompressStream(input->zstd, &to, &from);
    if (ZSTD_isError(status))
        input->trouble = "its zstd data is damaged, or needs a window over 128 MiB";
    else if (to.pos || from.pos > input->raw_used)
        input->inside_frame = status != 0;
    input->raw_used = from.pos;
    return to.pos;
}

static bool read_unpacked(struct mw_input *input, struct mw_buffer *out)
{
    if (input->packing == PLAIN && !input->raw.size)
        return !input->trouble && read_raw(input, out);
    if (input->packing == PLAIN) {
        mw_buffer_add(out, input->raw.bytes, input->raw.size);
        mw_buffer_resize(&input->raw, 0);
        return true;
    }
    while (!input->trouble) {
        char *room = mw_buffer_reserve(out, PIECE);
        size_t made = input->packing == GZIP ? inflate_some(input, room) : unzstd_some(input, room);
        mw_buffer_resize(out, out->size + made);
        if (made)
            return true;
        if (input->trouble || input->raw_used < input->raw.size)
            continue;
        mw_buffer_resize(&input->raw, input->raw_used = 0);
        if (!read_raw(input, &input->raw)) {
            if (input->inside_frame && !input->trouble)
                input->trouble = "its compressed data is cut short";
            break;
        }
    }
    return false;
}

static bool has_magic(const struct mw_buffer *bytes, const char *magic)
{
    return bytes->size >= strlen(magic) && memcmp(bytes->bytes, magic, strlen(magic)) == 0;
}

static void choose_packing(struct mw_input *input)
{
    while (input->raw.size < SAMPLE && read_raw(input, &input->raw))
        ;
    if (has_magic(&input->raw, "\x1f\x8b")) {
        input->packing = GZIP;
        if (inflateInit2(&input->gzip, MAX_WBITS + GZIP_WRAPPER) != Z_OK)
            mw_out_of_memory();
    } else if (has_magic(&input->raw, "\x28\xb5\x2f\xfd") ||
               has_magic(&input->raw, "\x50\x2a\x4d\x18")) { /* pzstd's skippable frame */
        input->packing = ZSTD;
        input->zstd = mw_must_have(ZSTD_createDStream());
    } else if (has_magic(&input->raw, "\3757zXZ") || has_magic(&input->raw, "BZh91AY") ||
               has_magic(&input->raw, "PK\3\4")) {
        input->trouble = "it is packed with xz, bzip2 or zip; unpack it, or pipe it in";
        mw_buffer_resize(&input->raw, 0);
    }
}

/* Without a mark, UTF-16 still shows by the zero in every other byte of ASCII. */
static void choose_encoding(struct mw_input *input)
{
    while (input->wide.size < SAMPLE && read_unpacked(input, &input->wide))
        ;
    size_t zeros[2] = {0};
    const size_t size = mw_min(input->wide.size, SAMPLE);
    for (size_t i = 0; i < size; i++)
        zeros[i & 1] += !input->wide.bytes[i];
    if (has_magic(&input->wide, "\xff\xfe") || (zeros[1] > size / 4 && !zeros[0]))
        input->encoding = UTF16_LITTLE;
    else if (has_magic(&input->wide, "\xfe\xff") || (zeros[0] > size / 4 && !zeros[1]))
        input->encoding = UTF16_BIG;
}

static uint32_t unit_at(const struct mw_input *input, size_t at)
{
    const uint8_t *bytes = (const uint8_t *)input->wide.bytes + at;
    return input->encoding == UTF16_BIG ? (uint32_t)bytes[0] << 8 | bytes[1]
                                        : (uint32_t)bytes[1] << 8 | bytes[0];
}

/* Leaves behind half a unit, or half a pair. */
static void convert_wide(struct mw_input *input, struct mw_buffer *out)
{
    struct mw_buffer *wide = &input->wide;
    char *end = mw_buffer_reserve(out, wide->size * 2);
    size_t at = 0;
    for (; at + 2 <= wide->size; at += 2) {
        uint32_t code = unit_at(input, at);
        if (code >> 10 == 0x36 && at + 4 > wide->size)
            break;
        if (code >> 10 == 0x36 && unit_at(input, at + 2) >> 10 == 0x37)
            code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(input, at += 2) & 0x3ff));
        end = mw_utf8_encode(end, code);
    }
    mw_buffer_resize(out, (size_t)(end - out->bytes));
    memmove(wide->bytes, wide->bytes + at, wide->size - at);
    mw_buffer_resize(wide, wide->size - at);
}

bool mw_input_read(struct mw_input *input, struct mw_buffer *out)
{
    if (!input->started) {
        input->started = true;
        choose_packing(input);
        choose_encoding(input);
        if (!input->wide.size)
            return false;
        if (input->encoding == UTF8) {
            mw_buffer_add(out, input->wide.bytes, input->wide.size);
            return true;
        }
    } else if (input->encoding == UTF8) {
        return read_unpacked(input, out);
    } else if (!read_unpacked(input, &input->wide)) {
        return false;
    }
    convert_wide(input, out);
    return true;
}
