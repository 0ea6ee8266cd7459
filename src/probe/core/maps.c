#include "probe/core/maps.h"

#include <fcntl.h>

#include "probe/core/sys.h"

/* It takes a byte at a time, so that lines of any length need no buffer. */
struct scanner {
    enum field { AT_START, AT_END, AT_ACCESS, AT_OFFSET, AT_DEVICE, AT_INODE, AT_NAME } field;
    size_t length; /* of the field so far */
    struct mw_map map;
};

static const enum field next_field[] = {
    [AT_START] = AT_END,     [AT_END] = AT_ACCESS,   [AT_ACCESS] = AT_OFFSET,
    [AT_OFFSET] = AT_DEVICE, [AT_DEVICE] = AT_INODE, [AT_INODE] = AT_NAME};

static void scan_byte(struct scanner *scan, char byte, char *name, size_t name_size)
{
    if (scan->field == AT_NAME) {
        if ((scan->length || byte != ' ') && scan->length + 1 < name_size)
            name[scan->length++] = byte;
    } else if (byte == (scan->field == AT_START ? '-' : ' ')) {
        scan->field = next_field[scan->field];
        scan->length = 0;
    } else if (scan->field == AT_START || scan->field == AT_END) {
        uintptr_t *bound = scan->field == AT_START ? &scan->map.start : &scan->map.end;
        *bound = *bound << 4 | (uintptr_t)(byte - (byte < 'a' ? '0' : 'a' - 10));
    } else if (scan->field == AT_ACCESS && scan->length < sizeof scan->map.access) {
        scan->map.access[scan->length++] = byte;
    }
}

bool mw_maps_search(bool (*visit)(const struct mw_map *, void *), void *context, char *name_room,
                    size_t name_size)
{
    const int fd = mw_sys_open("/proc/thread-self/maps", O_RDONLY);
    if (fd < 0)
        return false;
    struct scanner scan = {0};
    char chunk[512] = "";
    bool found = false;
    for (long length; !found && (length = mw_syscall(read, fd, chunk, sizeof chunk)) > 0;) {
        for (long i = 0; i < length && !found; i++) {
            if (chunk[i] != '\n') {
                scan_byte(&scan, chunk[i], name_room, name_size);
                continue;
            }
            name_room[scan.length] = '\0';
            scan.map.name = name_room;
            found = visit(&scan.map, context);
            scan = (struct scanner){0};
        }
    }
    mw_syscall(close, fd);
    return found;
}

static bool is_file_around(const struct mw_map *map, void *address)
{
    return *map->name == '/' && map->start <= (uintptr_t)address && (uintptr_t)address < map->end;
}

bool mw_mapped_file(uintptr_t address, char *ret, size_t size)
{
    return mw_maps_search(is_file_around, (void *)address, ret, size);
}
