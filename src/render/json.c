/* The JSON format. Its keys are a contract: add, but never change. See docs/json.md. */
#include <jansson.h>

#include "base/text.h"
#include "render/render.h"

enum { SCHEMA = 1, MEASURES = 3 };

struct writer {
    const struct mw_view *view;
    const struct mw_stacks *stacks;
    json_t **frames; /* by id: one object serves every stack that has the frame */
};

static json_t *new_object(void)
{
    return mw_must_have(json_object());
}

static void set(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0)
        mw_out_of_memory();
}

static void append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) != 0)
        mw_out_of_memory();
}

static json_t *set_array(json_t *object, const char *key)
{
    json_t *array = json_array();
    set(object, key, array);
    return array;
}

static void set_integer(json_t *object, const char *key, uint64_t value)
{
    set(object, key, json_integer((json_int_t)mw_min(value, INT64_MAX)));
}

static void set_if_nonzero(json_t *object, const char *key, uint64_t value)
{
    if (value)
        set_integer(object, key, value);
}

static void set_string(json_t *object, const char *key, const char *text)
{
    if (text)
        set(object, key, json_string(text));
}

static json_t *frame_json(struct writer *writer, mw_frame_id id)
{
    if (!writer->frames[id]) {
        const struct mw_frame *frame = mw_frame_at(writer->stacks, id);
        json_t *object = writer->frames[id] = new_object();
        set_string(object, "function", frame->function);
        set_string(object, "file", frame->file);
        set_if_nonzero(object, "line", frame->line);
        set_string(object, "module", frame->module);
        set_if_nonzero(object, frame->module ? "offset" : "address", frame->address);
        set_string(object, "language", mw_language_name(frame->language));
        if (frame->inlined_into)
            set(object, "inlined", json_true());
    }
    return json_incref(writer->frames[id]);
}

static void set_stack(struct writer *writer, json_t *object, const char *key, mw_stack stack)
{
    json_t *array = set_array(object, key);
    mw_frame_list frames = {0};
    mw_stack_unfold(writer->stacks, stack, &frames);
    mw_vec_each (frame, &frames)
        append(array, frame_json(writer, *frame));
    mw_vec_deinit(&frames);
}

static void set_usage(json_t *object, const struct mw_usage *usage)
{
    set_integer(object, "peak_bytes", usage->at[MW_AT_PEAK].bytes);
    set_integer(object, "peak_blocks", usage->at[MW_AT_PEAK].blocks);
    set_integer(object, "live_bytes", usage->at[MW_AT_END].bytes);
    set_integer(object, "live_blocks", usage->at[MW_AT_END].blocks);
    set_integer(object, "allocations", usage->calls);
    set_integer(object, "allocated_bytes", usage->allocated_bytes);
}

struct ranked {
    const struct mw_site *site;
    uint64_t measures[MEASURES];
    bool chosen;
};

static int by_measure(const void *a, const void *b, void *first_measure)
{
    const struct ranked *one = a;
    const struct ranked *other = b;
    for (int i = 0; i < MEASURES; i++) {
        int measure = (*(int *)first_measure + i) % MEASURES;
        if (one->measures[measure] != other->measures[measure])
            return mw_compare(other->measures[measure], one->measures[measure]);
    }
    return mw_compare(one->site, other->site);
}

/* The largest by each measure, in order of their bytes at the peak. */
static struct ranked *choose_sites(const struct mw_domain *domain, size_t top, size_t *count_ret)
{
    size_t count = domain->sites.count;
    struct ranked *sites = mw_zalloc(count, sizeof *sites);
    for (size_t i = 0; i < count; i++) {
        const struct mw_usage *usage = &domain->sites.items[i].usage;
        sites[i] =
            (struct ranked){&domain->sites.items[i],
                            {usage->at[MW_AT_PEAK].bytes, usage->at[MW_AT_END].bytes, usage->calls},
                            false};
    }
    for (int measure = MEASURES - 1; measure >= 0; measure--) {
        qsort_r(sites, count, sizeof *sites, by_measure, &measure);
        for (size_t i = 0; i < (top ? mw_min(top, count) : count); i++)
            sites[i].chosen = true;
    }
    *count_ret = 0;
    for (size_t i = 0; i < count; i++)
        if (sites[i].chosen)
            sites[(*count_ret)++] = sites[i];
    return sites;
}

/* A share names its site by its position in the list; one that is not listed is left out. */
static void set_samples(json_t *object, const char *key, const mw_samples *samples,
                        const struct ranked *sites, size_t site_count)
{
    json_t *array = set_array(object, key);
    mw_vec_each (sample, samples) {
        json_t *entry = new_object();
        append(array, entry);
        set_integer(entry, "time_ns", sample->time);
        set_integer(entry, "bytes", sample->bytes);
        set_integer(entry, "last_bytes", sample->last_bytes);
        json_t *shares = sites ? set_array(entry, "sites") : NULL;
        for (size_t i = 0; shares && i < MW_SAMPLE_SHARES && sample->shares[i].bytes; i++) {
            size_t at = 0;
            while (at < site_count && sites[at].site->stack != sample->shares[i].stack)
                at++;
            if (at < site_count)
                append(shares, json_pack("{sIsI}", "site", (json_int_t)at, "bytes",
                                         (json_int_t)mw_min(sample->shares[i].bytes, INT64_MAX)));
        }
    }
}

static json_t *domain_json(struct writer *writer, const struct mw_domain *domain)
{
    json_t *object = new_object();
    set_string(object, "name", domain->name);
    set_usage(object, &domain->usage);
    set_integer(object, "peak_time_ns", domain->peak_time);
    set_if_nonzero(object, "failed_allocations", domain->failure_count);
    set_integer(object, "site_count", domain->sites.count);

    size_t count;
    mw_autofree struct ranked *sites = choose_sites(domain, writer->view->top, &count);
    json_t *array = set_array(object, "sites");
    for (size_t i = 0; i < count; i++) {
        json_t *site = new_object();
        append(array, site);
        set_usage(site, &sites[i].site->usage);
        set_stack(writer, site, "stack", sites[i].site->stack);
    }
    set_samples(object, "timeline", &domain->timeline, sites, count);
    return object;
}

static json_t *process_json(struct writer *writer, const struct mw_process *process)
{
    static const char *const endings[MW_ENDING_COUNT] = {
        [MW_ENDED] = "ended",       [MW_RUNNING] = "running",   [MW_EXITED] = "exited",
        [MW_SIGNALED] = "signaled", [MW_REPLACED] = "replaced",
    };
    json_t *object = new_object();
    set_if_nonzero(object, "pid", process->pid);
    set_if_nonzero(object, "parent_pid", process->parent_pid);
    set_string(object, "command", process->command);
    set(object, "forked", json_boolean(process->forked));
    set_string(object, "state", endings[process->ending]);
    if (process->ending == MW_EXITED || process->ending == MW_SIGNALED)
        set_integer(object, process->ending == MW_EXITED ? "exit_status" : "signal",
                    process->end_code);
    set_integer(object, "start_time_ns", process->start_time);
    set_integer(object, "end_time_ns", process->end_time);
    set_if_nonzero(object, "peak_resident_bytes", process->peak_resident_bytes);

    json_t *domains = set_array(object, "domains");
    mw_vec_each (domain, &process->domains)
        if (!writer->view->domain || mw_equal(writer->view->domain, domain->name))
            append(domains, domain_json(writer, domain));
    if (process->resident.count)
        set_samples(object, "resident", &process->resident, NULL, 0);
    return object;
}

static int write_piece(const char *piece, size_t size, void *out)
{
    mw_buffer_add(out, piece, size);
    return 0;
}

void mw_render_json(const struct mw_view *view, struct mw_buffer *out)
{
    const struct mw_evidence *evidence = view->evidence;
    struct writer writer = {view, &evidence->stacks,
                            mw_zalloc(evidence->stacks.frames.count, sizeof(json_t *))};
    json_t *root = new_object();
    set_integer(root, "schema", SCHEMA);
    set_string(root, "verdict", mw_verdict_name(evidence->verdict));
    json_t *findings = set_array(root, "findings");
    mw_vec_each (finding, &evidence->findings) {
        json_t *object = new_object();
        append(findings, object);
        set_string(object, "kind", finding->kind);
        set_string(object, "summary", finding->summary);
        set_string(object, "advice", finding->advice ?: "");
    }
    json_t *processes = set_array(root, "processes");
    mw_vec_each (process, &evidence->processes)
        if (!view->process || view->process == process)
            append(processes, process_json(&writer, process));

    if (json_dump_callback(root, write_piece, out, JSON_COMPACT | JSON_ENSURE_ASCII) != 0)
        mw_out_of_memory();
    mw_buffer_puts(out, "\n");
    json_decref(root);
    for (size_t id = 0; id < evidence->stacks.frames.count; id++)
        json_decref(writer.frames[id]);
    free(writer.frames);
}
