#include "symbols/debugfile.h"

#include <string.h>

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "base/file.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

bool mw_has_build_id(int fd, const uint8_t *build_id, size_t size)
{
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *found;
    bool same =
        dwelf_elf_gnu_build_id(elf, &found) == (ssize_t)size && memcmp(found, build_id, size) == 0;
    elf_end(elf);
    return same;
}

static bool is_wanted(const struct mw_debug_query *query, int fd)
{
    if (query->build_id_size)
        return mw_has_build_id(fd, query->build_id, query->build_id_size);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    size_t size;
    const char *bytes = elf_rawfile(elf, &size);
    bool wanted = bytes && crc32_z(0, (const Bytef *)bytes, size) == query->link_crc;
    elf_end(elf);
    return wanted;
}

typedef MW_VEC(char *) path_list;

static void add_candidates(const struct mw_debug_query *query, const char *folder,
                           const char *binary_folder, path_list *paths)
{
    if (query->build_id_size > 1) {
        struct mw_buffer path = {0};
        mw_buffer_printf(&path, "%s/.build-id/", folder);
        for (size_t i = 0; i < query->build_id_size; i++)
            mw_buffer_printf(&path, i ? "%02x" : "%02x/", query->build_id[i]);
        mw_buffer_puts(&path, ".debug");
        mw_vec_push(paths, path.bytes);
    }
    if (query->link) {
        mw_vec_push(paths, mw_format("%s/%s%s", folder, binary_folder, query->link));
        mw_vec_push(paths, mw_format("%s/%s", folder, query->link));
    }
}

int mw_debug_file_open(const struct mw_debug_query *query, const char *const *folders,
                       char **path_ret)
{
    mw_autofree char *real_path = realpath(query->binary_path, NULL);
    mw_autofree char *binary_folder = mw_folder_of(real_path ?: query->binary_path);
    path_list paths = {0};
    for (; folders && *folders; folders++)
        add_candidates(query, *folders, binary_folder, &paths);
    add_candidates(query, SYSTEM_FOLDER, binary_folder, &paths);
    if (query->link) {
        mw_vec_push(&paths, mw_format("%s.debug/%s", binary_folder, query->link));
        mw_vec_push(&paths, mw_format("%s%s", binary_folder, query->link));
    }

    int found = -1;
    mw_vec_each (path, &paths) {
        int fd = found < 0 ? mw_open_regular(*path) : -1;
        if (fd >= 0 && is_wanted(query, fd)) {
            found = fd;
            *path_ret = *path;
            continue;
        }
        mw_close_at(&fd);
        free(*path);
    }
    mw_vec_deinit(&paths);
    return found;
}
