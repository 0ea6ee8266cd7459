#include "sources/process/waits/kernel.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/procfs.h"

enum { MOST_WATCHED = 4096 };

struct watched {
    uint32_t number;
    bool is_writing;
};

typedef MW_VEC(struct watched) watch_list;

static void add_events(watch_list *list, uint32_t number, uint64_t events)
{
    if (events & POLLOUT)
        mw_vec_push(list, {number, true});
    if (events & POLLIN || !(events & POLLOUT))
        mw_vec_push(list, {number, false});
}

static void list_polled(struct mw_target *target, const uint64_t *arguments, watch_list *ret)
{
    struct pollfd entry;
    for (uint64_t at = 0; at < mw_min((uint32_t)arguments[1], MOST_WATCHED + 1); at++)
        if (mw_target_read(target, arguments[0] + at * sizeof entry, &entry, sizeof entry) &&
            entry.fd >= 0)
            add_events(ret, (uint32_t)entry.fd, (uint16_t)entry.events);
}

static void list_selected(struct mw_target *target, const uint64_t *arguments, watch_list *ret)
{
    for (uint32_t number = 0; number < mw_min((uint32_t)arguments[0], MOST_WATCHED); number++)
        for (size_t set = 1; set <= 2; set++)
            if (arguments[set] &&
                mw_target_uint(target, arguments[set] + number / 8, 1) >> number % 8 & 1)
                mw_vec_push(ret, {number, set == 2});
}

static struct mw_buffer facts_about(uint32_t tid, uint64_t descriptor)
{
    mw_autofree char *name = mw_format("fdinfo/%u", (uint32_t)descriptor);
    return mw_task_file(tid, name);
}

static void list_epolled(uint32_t tid, const uint64_t *arguments, watch_list *ret)
{
    _Static_assert(EPOLLIN == POLLIN && EPOLLOUT == POLLOUT, "the bits are the same");
    mw_autobuffer facts = facts_about(tid, arguments[0]);
    for (const char *at = mw_buffer_text(&facts); (at = strstr(at, "\ntfd:"));) {
        char *end;
        const uint32_t number = (uint32_t)strtoul(at + strlen("\ntfd:"), &end, 10);
        at = strchrnul(end, ':'); /* of "events:" */
        add_events(ret, number, strtoull(at + !!*at, NULL, 16));
    }
}

static watch_list list_watched(struct mw_target *target, const struct mw_actor *actor)
{
    const struct mw_syscall *call = &actor->capture->syscall;
    const struct mw_syscall_kind kind = mw_syscall_kind(call);
    watch_list list = {0};
    if (kind.set == MW_POLL_SET)
        list_polled(target, call->arguments, &list);
    else if (kind.set == MW_SELECT_SET)
        list_selected(target, call->arguments, &list);
    else if (kind.set == MW_EPOLL_SET)
        list_epolled(actor->seen->tid, call->arguments, &list);
    else if (kind.takes_descriptor)
        mw_vec_push(&list, {(uint32_t)call->arguments[0], kind.wait == MW_WAIT_OUTPUT});
    return list;
}

static bool add_wakers(struct mw_descriptors *descriptors, uint32_t tid, struct watched watched,
                       mw_ids *pids)
{
    mw_autofree char *target = mw_descriptor_target(tid, watched.number);
    if (!mw_matches_any(target, MW_PATTERNS("anon_inode:?pidfd?", "pidfd:*")))
        return mw_add_other_end(descriptors, target, watched.is_writing, pids);
    mw_autobuffer facts = facts_about(tid, watched.number);
    return *mw_vec_push(pids, (uint32_t)mw_proc_number(mw_buffer_text(&facts), "\nPid:"));
}

/* Leaves `pids` empty if something other than a process can end the wait, such as the network. */
static void find_other_ends(const struct mw_scene *scene, const struct mw_actor *actor,
                            struct mw_descriptors *descriptors, mw_ids *pids)
{
    mw_autovec watch_list list = list_watched(scene->python->target, actor);
    bool is_closed = list.count <= MOST_WATCHED;
    mw_vec_each (watched, &list)
        is_closed = is_closed && add_wakers(descriptors, actor->seen->tid, *watched, pids);
    pids->count = is_closed ? pids->count : 0;
}

/* In /proc/locks a waiter's line has an arrow, and the number of its holder's line:
 *     1: POSIX  ADVISORY  WRITE 70 08:01:131 0 EOF
 *     1: -> POSIX  ADVISORY  WRITE 71 08:01:131 0 EOF
 * Returns 0 for the other kinds of lock, which all processes with the descriptor share. */
static uint32_t find_posix_holder(uint32_t pid, uint64_t inode)
{
    mw_autobuffer locks = {0};
    (void)!mw_file_read("/proc/locks", 64 * MW_MIB, &locks);
    mw_autofree char *waiter = mw_format("*-> POSIX * %u *:%" PRIu64 " *", pid, inode);
    uint32_t holder = 0;
    for (char *rest = locks.bytes, *line; (line = strsep(&rest, "\n"));) {
        if (mw_matches_any(line, MW_PATTERNS(waiter)))
            return holder;
        const char *mode = strstr(line, "WRITE") ?: strstr(line, "READ");
        if (mode && !strstr(line, "->"))
            holder = (uint32_t)strtoul(strchrnul(mode, ' '), NULL, 10);
    }
    return 0;
}

static void find_file_holders(const struct mw_scene *scene, const struct mw_actor *actor,
                              struct mw_descriptors *descriptors, mw_ids *pids)
{
    const uint32_t number = (uint32_t)actor->capture->syscall.arguments[0];
    mw_autofree char *link = mw_format("/proc/%u/fd/%u", actor->seen->tid, number);
    struct stat status;
    const uint32_t holder =
        stat(link, &status) == 0 ? find_posix_holder(scene->pid, status.st_ino) : 0;
    mw_autofree char *target = mw_descriptor_target(actor->seen->tid, number);
    if (holder)
        mw_vec_push(pids, holder);
    else
        mw_add_openers(descriptors, target, MW_WITH_A_LOCK, pids);
}

/* A writer that does anything but wait for one thing is part of the world outside. That keeps a
 * look at an idle program from spreading to the terminal, to sshd and beyond. */
static bool may_be_stuck(uint32_t pid)
{
    mw_autovec mw_tasks threads = mw_list_threads(pid);
    mw_vec_each (thread, &threads) {
        struct mw_syscall call;
        struct mw_registers registers;
        if (!mw_task_read_syscall(thread->tid, &call, &registers))
            return false;
        const struct mw_syscall_kind kind = mw_syscall_kind(&call);
        if (kind.set || kind.wait == MW_WAIT_SLEEP ||
            (kind.wait == MW_WAIT_FUTEX && call.arguments[3]))
            return false;
    }
    return threads.count;
}

/* The memory that the actor sleeps on, if only relatives of its process can have that. */
static const struct mw_mapping *inherited_memory(const struct mw_scene *scene,
                                                 const struct mw_actor *actor)
{
    const struct mw_mapping *mapping =
        actor->blocker->is_shared ? mw_target_mapping(scene->python->target, actor->blocker->lock)
                                  : NULL;
    return mapping && mapping->inode &&
                   (actor->waits_in_python || mw_equal(mapping->path, "/dev/zero"))
               ? mapping
               : NULL;
}

static bool parent_shares(const struct mw_scene *scene, const struct mw_mapping *mapping)
{
    mw_autobuffer maps = mw_task_file(mw_scene_process(scene)->parent_pid, "maps");
    mw_autofree char *inode = mw_format(" %" PRIu64 " ", mapping->inode);
    return strstr(mw_buffer_text(&maps), inode);
}

void mw_read_kernel_waits(const struct mw_scene *scene, struct mw_descriptors *descriptors,
                          mw_ids *wanted)
{
    mw_vec_each (actor, &scene->actors) {
        const enum mw_wait wait = actor->seen->sighting.wait;
        mw_autovec mw_ids pids = {0};
        if (wait == MW_WAIT_FILE_LOCK)
            find_file_holders(scene, actor, descriptors, &pids);
        else if ((wait == MW_WAIT_INPUT || wait == MW_WAIT_OUTPUT) && !actor->blocker->time_left)
            find_other_ends(scene, actor, descriptors, &pids);
        mw_vec_each (pid, &pids) {
            mw_vec_push(&actor->seen->parties, {*pid, 0, MW_RECORDED});
            if (!mw_ids_have(wanted, *pid) && (wait != MW_WAIT_INPUT || may_be_stuck(*pid)))
                mw_vec_push(wanted, *pid);
        }
        const struct mw_mapping *shared = inherited_memory(scene, actor);
        const uint32_t parent = mw_scene_process(scene)->parent_pid;
        if (shared && !mw_ids_have(wanted, parent) && parent_shares(scene, shared))
            mw_vec_push(wanted, parent);
    }
}

/* The id that the waiter has for the child, or 0 if any child will do. */
static uint32_t awaited_child(const struct mw_syscall *call)
{
    if (call->number == SYS_wait4)
        return (uint32_t)mw_max((int32_t)call->arguments[0], 0);
    return call->number == SYS_waitid && call->arguments[0] == P_PID ? (uint32_t)call->arguments[1]
                                                                     : 0;
}

static void link_children(const struct mw_scene *scene, const struct mw_actor *actor)
{
    const uint32_t own_pid = awaited_child(&actor->capture->syscall);
    mw_vec_each (process, &scene->python->target->evidence->processes) {
        struct mw_task child;
        if (process->parent_pid != scene->pid)
            continue;
        (void)!mw_task_read(process->pid, &child); /* its main thread may have ended */
        if (!own_pid || child.own_tid == own_pid)
            mw_vec_push(&actor->seen->parties, {process->pid, 0, MW_RECORDED});
    }
}

static bool has_mapped(const struct mw_scene *scene, const struct mw_mapping *shared)
{
    mw_vec_each (mapping, &scene->python->target->mappings)
        if (mapping->is_shared && mapping->inode == shared->inode)
            return true;
    return false;
}

static void link_sharers(struct mw_scene *const *scenes, size_t count, const struct mw_scene *own,
                         const struct mw_actor *actor)
{
    const struct mw_mapping *shared = inherited_memory(own, actor);
    if (!shared || actor->seen->parties.count || actor->blocker->owner_form)
        return;
    const uint32_t parent = mw_scene_process(own)->parent_pid;
    bool has_parent = false;
    for (size_t i = 0; i < count; i++) {
        has_parent |= scenes[i]->pid == parent;
        if (has_mapped(scenes[i], shared))
            mw_vec_push(&actor->seen->parties, {scenes[i]->pid});
    }
    if (!has_parent && parent_shares(own, shared))
        mw_vec_push(&actor->seen->parties, {parent});
}

void mw_link_relatives(struct mw_scene *const *scenes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        mw_vec_each (actor, &scenes[i]->actors) {
            if (actor->seen->sighting.wait == MW_WAIT_CHILD)
                link_children(scenes[i], actor);
            link_sharers(scenes, count, scenes[i], actor);
        }
    }
}
