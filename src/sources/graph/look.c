#include "sources/graph/look.h"

#include <errno.h>
#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "sources/graph/keepers.h"
#include "sources/recording/cgroup.h"

/* A look must not be what gets the program killed, so it takes at most half of the spare memory. */
enum { BYTES_PER_NODE = 100, SPARE_BYTES_PER_NODE = 2 * BYTES_PER_NODE };

struct look {
    struct mw_target target; /* must be first: read_memory casts it back */
    struct mw_look_request *request;
    struct mw_look *result;
    struct mw_task task; /* of a thread that has not ended */
    struct mw_python python;
    struct mw_scan scan;
    struct mw_paths paths;
    bool is_whole;
    int error;
};

void mw_looker_init(struct mw_looker *looker, const char *const *debug_folders)
{
    *looker = (struct mw_looker){.symbolizer = mw_symbolizer_create(debug_folders)};
    mw_evidence_init(&looker->scratch);
}

void mw_looker_deinit(struct mw_looker *looker)
{
    if (looker->is_spent)
        return;
    mw_symbolizer_destroy(looker->symbolizer);
    mw_evidence_deinit(&looker->scratch);
}

static size_t read_memory(struct mw_target *target, uint64_t address, void *ret, size_t size)
{
    return mw_task_read_memory(((struct look *)target)->task.tid, address, ret, size);
}

/* After an exec the process has another ledger. */
static bool has_its_ledger(const struct look *look)
{
    const struct mw_follower *follower = look->request->follower;
    mw_vec_each (mapping, &look->target.mappings)
        if (!follower ||
            (mapping->path && mw_equal(mw_basename(mapping->path), mw_basename(follower->path))))
            return true;
    return false;
}

static void read_stopped(const mw_held_threads *threads, void *context)
{
    struct look *look = context;
    mw_target_list_mappings(&look->target, look->task.tid);
    mw_target_refresh(&look->target);
    if (look->request->follower)
        mw_follower_update(look->request->follower);
    if (!has_its_ledger(look))
        return;
    look->is_whole = mw_read_graph(&look->scan, threads);
    look->request->has_more_blocks =
        !look->is_whole && look->scan.most_nodes == look->request->most_blocks;
    look->error = look->is_whole || look->request->has_more_blocks ? 0 : ENOMEM;
}

/* Whatever is slow and does not need the process stopped is done before, or after. */
static void prepare(struct look *look)
{
    look->target.folder = mw_format("/proc/%u", look->task.tid);
    mw_target_list_mappings(&look->target, look->task.tid);
    mw_vec_each (mapping, &look->target.mappings)
        if (mapping->is_writable && !mapping->is_shared)
            mw_module_at(&look->target, mapping->start);
    mw_python_init(&look->python, &look->target);
    mw_scan_init(&look->scan, &look->python, look->request->follower);
    look->scan.most_nodes =
        mw_min(mw_min(look->scan.most_nodes, look->request->most_blocks ?: UINT64_MAX),
               mw_memory_to_spare((int)look->task.pid) / SPARE_BYTES_PER_NODE);
}

static void conclude(struct mw_scan *scan, struct mw_paths *paths,
                     const struct mw_look_request *request, struct mw_look *ret)
{
    scan->baseline = request->baseline;
    mw_conclude_scan(scan, paths, request->texts, ret);
    if (request->on_result)
        request->on_result(scan, paths, request->context);
}

static struct mw_error *too_little_memory(void)
{
    return mw_error_create("too little memory was left for memwhy to follow its pointers");
}

static void take_look(void *context)
{
    struct look *look = context;
    struct mw_look_request *request = look->request;
    prepare(look);
    if (look->target.mappings.count && !has_its_ledger(look)) /* a ledger may name any process */
        return;
    /* Its objects would pass for native blocks, all kept by the interpreter's own variables. */
    if (request->follower && look->python.memory.layout && look->python.memory.layout->growth) {
        look->error = ENOTSUP;
        return;
    }
    char byte;
    if (look->target.program_address &&
        !read_memory(&look->target, look->target.program_address, &byte, 1)) {
        look->error = errno == EPERM ? EACCES : errno;
        return;
    }
    const uint64_t start = mw_now();
    const int error = mw_hold_threads(request->pid, read_stopped, look);
    look->error = error ?: look->error;
    look->result->pause_time = mw_now() - start;
    if (request->on_release)
        request->on_release(request->context);
    if (look->error || !look->is_whole)
        return;
    conclude(&look->scan, &look->paths, request, look->result);
}

struct mw_error *mw_look_at(struct mw_looker *looker, struct mw_look_request *request,
                            struct mw_look *ret)
{
    *ret = (struct mw_look){0};
    mw_autovec mw_tasks threads = mw_list_threads(request->pid);
    if (!threads.count)
        return NULL;
    struct look look = {
        {&looker->scratch, looker->symbolizer, .fetch = read_memory, .reads_much = true},
        request,
        ret,
        threads.items[0]};
    mw_symbolizer_forget_changed(looker->symbolizer);
    looker->is_spent = looker->is_spent || !mw_attempt(take_look, &look);
    mw_paths_deinit(&look.paths);
    mw_scan_deinit(&look.scan);
    mw_python_deinit(&look.python);
    mw_target_deinit(&look.target);
    malloc_trim(0);
    if (looker->is_spent || look.error == ENOMEM) {
        mw_look_deinit(ret);
        return too_little_memory();
    }
    if (look.error == ENOTSUP)
        return mw_error_create("memwhy cannot follow the objects of a free-threaded Python");
    if (!look.error || look.error == ESRCH || look.error == EFAULT)
        return NULL;
    mw_autofree char *cause = mw_explain_refusal(&look.task, look.error, NULL);
    return mw_error_create("memwhy may not stop it: %s", cause);
}

struct mw_error *mw_look_at_core(struct mw_core *core, struct mw_look_request *request,
                                 struct mw_look *ret)
{
    *ret = (struct mw_look){0};
    core->target.reads_much = true;
    mw_autovec mw_held_threads threads = {0};
    mw_vec_each (thread, &core->threads) {
        const struct mw_stop stop = mw_core_stop(core, thread);
        mw_vec_push(&threads, {.registers = mw_registers_of(&stop.raw),
                               .thread_pointer = stop.thread_pointer});
    }
    struct mw_python python;
    mw_python_init(&python, &core->target);
    struct mw_scan scan;
    mw_scan_init(&scan, &python, NULL);
    scan.most_nodes = mw_min(scan.most_nodes, mw_memory_to_spare(getpid()) / BYTES_PER_NODE);
    struct mw_paths paths = {0};
    const bool is_whole = mw_read_graph(&scan, &threads);
    if (is_whole)
        conclude(&scan, &paths, request, ret);
    mw_paths_deinit(&paths);
    mw_scan_deinit(&scan);
    mw_python_deinit(&python);
    return is_whole ? NULL : too_little_memory();
}
