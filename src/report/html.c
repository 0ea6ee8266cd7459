/* One page that needs nothing else. The evidence goes in as JSON, and the script in web/ draws it.
 * That JSON is the page's own: stacks are positions in a list of frames, and sites are summed up.
 */
#include "report/export.h"
#include "report/json.h"
#include "verdict/subjects.h"

/* The first process gets the larger share. */
enum {
    MOST_DETAILED = 8,
    MOST_DOMAINS = 8,
    MOST_PLACES = 100,
    FIRST_NODES = 48000,
    OTHER_NODES = 6000
};
enum { LOST_KINDS = 1 << MW_DEFINITE | 1 << MW_INDIRECT | 1 << MW_POSSIBLE };

/* Embeds the style sheet, and the scripts joined in this order, as two C strings. */
#define EMBED(file) ".incbin \"" MW_WEB_FOLDER "/" file "\"\n"
#define SCRIPTS                                                                                    \
    EMBED("common.js")                                                                             \
    EMBED("timeline.js") EMBED("flame.js") EMBED("faults.js") EMBED("threads.js") EMBED("main.js")
__asm__(".pushsection .rodata\nmw_web_styles:\n" EMBED("page.css") ".byte 0\n.popsection");
__asm__(".pushsection .rodata\nmw_web_scripts:\n" SCRIPTS ".byte 0\n.popsection");
__attribute__((visibility("hidden"))) extern const char mw_web_styles[], mw_web_scripts[];

static void add_timeline(struct mw_json_writer *writer, json_t *object, const char *key,
                         const struct mw_domain *domain, const mw_timeline *ticks)
{
    json_t *array = mw_json_array(object, key);
    mw_vec_each (tick, ticks) {
        json_t *item = mw_json_item(array);
        mw_json_integer(item, "time", tick->time);
        mw_json_integer(item, "bytes", tick->bytes);
        mw_json_integer(item, "last", tick->last_bytes);
        json_t *shares = domain ? mw_json_array(item, "shares") : NULL;
        for (size_t i = 0; shares && i < MW_TICK_SHARES && tick->shares[i].bytes; i++) {
            const struct mw_share *share = &tick->shares[i];
            mw_json_append(
                shares, mw_json_frame(writer, mw_place_frame(writer->blame, domain, share->stack)));
            mw_json_append(shares, json_integer((json_int_t)mw_min(share->bytes, INT64_MAX)));
        }
    }
}

static void add_domain(struct mw_json_writer *writer, json_t *object,
                       const struct mw_domain *domain, size_t nodes)
{
    mw_json_string(object, "name", domain->name);
    mw_json_usage(object, domain, &domain->usage);
    mw_json_integer(object, "peak_time", domain->peak_time);
    add_timeline(writer, object, "timeline", domain, &domain->timeline);
    if (domain->pool) {
        add_timeline(writer, object, "held", NULL, &domain->pool->held);
        mw_json_contents(writer, object, &domain->pool->contents);
    }
    json_t *places = mw_json_array(object, "places");
    mw_autofree mw_totals totals = mw_totals_find(writer->blame, domain, MOST_PLACES);
    mw_vec_each (total, &totals) {
        json_t *place = mw_json_item(places);
        mw_json_set(place, "frame", mw_json_frame(writer, total->frame));
        mw_json_usage(place, domain, &total->usage);
        mw_json_stack(writer, place, "stack", total->largest->stack);
    }
    json_t *flames = mw_json_object(object, "flames");
    mw_json_set(flames, "peak", mw_flame_json(writer, domain, MW_FLAME_PEAK, nodes / 3));
    if (!domain->lacks_end)
        mw_json_set(flames, "end", mw_flame_json(writer, domain, MW_FLAME_END, nodes / 3));
    if (!domain->bytes_only)
        mw_json_set(flames, "calls", mw_flame_json(writer, domain, MW_FLAME_CALLS, nodes / 3));
}

static void add_details(struct mw_json_writer *writer, json_t *object,
                        const struct mw_process *process, size_t nodes)
{
    mw_json_string(object, "clock", mw_json_clock_unit(process->clock));
    mw_json_integer(object, "start", process->start_time);
    mw_json_integer(object, "end", process->end_time);
    const char *shown = writer->view->domain ?: mw_main_subject(writer->view->diagnosis, process);
    mw_json_string(object, "shown", shown);

    json_t *domains = mw_json_array(object, "domains");
    mw_autofree mw_domain_list list = mw_domains_by_peak(process);
    mw_vec_each (domain, &list)
        if (domain - list.items < MOST_DOMAINS || mw_equal((*domain)->name, shown) ||
            mw_equal((*domain)->name, MW_HEAP))
            add_domain(writer, mw_json_item(domains), *domain, nodes / (list.count > 3 ? 2 : 1));
    add_timeline(writer, object, "resident", NULL, &process->resident);
    mw_json_faults(writer, object, process);
    if (process->check) {
        struct mw_domain leaks = mw_domain_of_leaks(process->check, LOST_KINDS);
        mw_json_set(object, "leak_flame", mw_flame_json(writer, &leaks, MW_FLAME_END, nodes / 3));
        mw_vec_deinit(&leaks.sites);
    }
}

static void add_processes(struct mw_json_writer *writer, json_t *root)
{
    const struct mw_diagnosis *diagnosis = writer->view->diagnosis;
    const struct mw_evidence *evidence = diagnosis->evidence;
    const struct mw_process *focus = mw_shown_process(writer->view);
    json_t *array = mw_json_array(root, "processes");
    mw_vec_each (process, &evidence->processes) {
        json_t *object = mw_json_item(array);
        mw_json_identity(writer, object, process);
        mw_json_nonzero(object, "peak_bytes", mw_process_peak(process));
    }
    const size_t first = mw_position_of(diagnosis, focus);
    mw_json_integer(root, "focus", first);
    add_details(writer, json_array_get(array, first), focus, FIRST_NODES);
    mw_autofree mw_process_list list = mw_processes_by_peak(evidence);
    size_t detailed = 1;
    for (int wants_faults = 1; wants_faults >= 0 && !writer->view->process; wants_faults--) {
        mw_vec_each (each, &list) {
            const struct mw_process *process = *each;
            /* Threads take little room, and a cycle may pass through any process. */
            if (process != focus && !process->outline &&
                mw_is_notable(mw_judgement_of(diagnosis, process)->verdict) == wants_faults &&
                (mw_has_only_threads(process) || detailed++ < MOST_DETAILED))
                add_details(writer, json_array_get(array, mw_position_of(diagnosis, process)),
                            process, OTHER_NODES);
        }
    }
}

/* '<' occurs only in strings, and without it nothing can end the element that holds them. */
static void add_inert(struct mw_buffer *out, const char *json)
{
    for (size_t length; *json; json += length + !!json[length]) {
        length = strcspn(json, "<");
        mw_buffer_add(out, json, length);
        mw_buffer_puts(out, json[length] ? "\\u003c" : "");
    }
}

void mw_render_html(const struct mw_view *view, struct mw_buffer *out)
{
    struct mw_view own = *view;
    own.top = 5; /* so a hundred leak records of each kind */
    struct mw_json_writer writer;
    json_t *root = mw_json_begin(&writer, &own, true);
    add_processes(&writer, root);
    mw_autobuffer data = {0};
    mw_json_end(&writer, root, &data);

    mw_buffer_printf(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>memwhy</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>\n%s</style>\n"
        "<noscript>memwhy's verdict is <b>%s</b>. The rest of this page needs "
        "JavaScript.</noscript>\n"
        "<main></main>\n<script type=\"application/json\" id=\"evidence\">",
        mw_web_styles, mw_verdict_name(view->diagnosis->verdict));
    add_inert(out, data.bytes);
    mw_buffer_printf(out, "</script>\n<script type=\"module\">\n%s</script>\n</html>\n",
                     mw_web_scripts);
}
