#include "model/evidence.h"

#include <signal.h>
#include <stdio.h>

#include "base/text.h"

void mw_evidence_init(struct mw_evidence *evidence)
{
    *evidence = (struct mw_evidence){0};
    mw_stacks_init(&evidence->stacks);
}

void mw_process_set_command(struct mw_stacks *stacks, const char *words, size_t size,
                            struct mw_process *process)
{
    while (size && !words[size - 1])
        size--;
    mw_autobuffer command = {0};
    for (size_t at = 0; at < size;) {
        size_t length = strnlen(words + at, size - at);
        mw_buffer_puts(&command, at ? " " : "");
        mw_buffer_add_shell_word(&command, words + at, length);
        at += length + 1;
    }
    mw_autofree char *first = mw_format("%.*s", (int)size, words);
    process->command = mw_intern(stacks, command.bytes);
    process->program = mw_intern(stacks, mw_basename(first));
}

void mw_process_deinit(struct mw_process *process)
{
    mw_vec_each (domain, &process->domains) {
        mw_vec_deinit(&domain->sites);
        mw_vec_deinit(&domain->timeline);
        if (domain->pool) {
            mw_vec_deinit(&domain->pool->held);
            mw_contents_deinit(&domain->pool->contents);
        }
        free(domain->pool);
    }
    mw_vec_deinit(&process->domains);
    mw_vec_deinit(&process->resident);
    mw_vec_deinit(&process->gaps);
    mw_failure_destroy(process->failure);
    mw_failure_destroy(process->first_failure);
    mw_kill_destroy(process->kill);
    mw_check_destroy(process->check);
    mw_threads_destroy(process->threads);
}

void mw_evidence_deinit(struct mw_evidence *evidence)
{
    mw_vec_each (process, &evidence->processes)
        mw_process_deinit(process);
    mw_vec_deinit(&evidence->processes);
    mw_vec_deinit(&evidence->gaps);
    mw_vec_deinit(&evidence->findings);
    mw_stacks_deinit(&evidence->stacks);
}

static MW_PRINTF(5, 0) void add_gap(struct mw_stacks *stacks, mw_findings *gaps, const char *kind,
                                    const char *advice, const char *format, va_list arguments)
{
    mw_autobuffer text = {0};
    mw_buffer_vprintf(&text, format, arguments);
    const char *summary = mw_intern(stacks, text.bytes);
    mw_vec_each (gap, gaps)
        if (gap->summary == summary)
            return;
    mw_vec_push(gaps, {mw_intern(stacks, kind), summary, mw_intern(stacks, advice)});
}

void mw_evidence_gap(struct mw_evidence *evidence, const char *kind, const char *advice,
                     const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_gap(&evidence->stacks, &evidence->gaps, kind, advice, format, arguments);
    va_end(arguments);
}

void mw_process_gap(struct mw_stacks *stacks, struct mw_process *process, const char *advice,
                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_gap(stacks, &process->gaps, "incomplete", advice, format, arguments);
    va_end(arguments);
}

void mw_usage_add(struct mw_usage *sum, const struct mw_usage *usage)
{
    for (int moment = 0; moment < MW_MOMENT_COUNT; moment++) {
        sum->at[moment].bytes += usage->at[moment].bytes;
        sum->at[moment].blocks += usage->at[moment].blocks;
    }
    sum->calls += usage->calls;
    sum->allocated_bytes += usage->allocated_bytes;
}

static int by_stack(const void *a, const void *b)
{
    return mw_compare(((const struct mw_site *)a)->stack, ((const struct mw_site *)b)->stack);
}

/* A new site mostly has a new stack, so they are nearly in order: only the others are sorted. */
static void sort_sites(struct mw_domain *domain)
{
    struct mw_site *sites = domain->sites.items;
    MW_VEC(struct mw_site) strays = {0};
    size_t kept = 0;
    mw_vec_each (site, &domain->sites) {
        if (kept && site->stack < sites[kept - 1].stack)
            mw_vec_push(&strays, *site);
        else
            sites[kept++] = *site;
    }
    mw_vec_sort(&strays, by_stack);
    for (size_t to = domain->sites.count; strays.count;)
        sites[--to] = kept && sites[kept - 1].stack > mw_vec_last(&strays)->stack
                          ? sites[--kept]
                          : strays.items[--strays.count];
    mw_vec_deinit(&strays);
}

void mw_domain_merge_sites(struct mw_domain *domain)
{
    sort_sites(domain);
    size_t kept = 0;
    mw_vec_each (site, &domain->sites) {
        if (kept && domain->sites.items[kept - 1].stack == site->stack)
            mw_usage_add(&domain->sites.items[kept - 1].usage, &site->usage);
        else
            domain->sites.items[kept++] = *site;
    }
    domain->sites.count = kept;
}

bool mw_is_host_memory(const struct mw_domain *domain)
{
    return !domain->pool && !mw_equal(domain->name, MW_RESERVED);
}

uint64_t mw_domain_weigh(const struct mw_domain *domain, uint64_t bytes)
{
    enum { DEVICE_WEIGHT = 4, POOL_WEIGHT = 8 };
    return mw_min(bytes, UINT64_MAX / POOL_WEIGHT) * (!domain->pool             ? 1
                                                      : domain->pool->is_device ? DEVICE_WEIGHT
                                                                                : POOL_WEIGHT);
}

const struct mw_domain *mw_process_domain(const struct mw_process *process, const char *name)
{
    mw_vec_each (domain, &process->domains)
        if (mw_equal(domain->name, name))
            return domain;
    return NULL;
}

static uint64_t most_held(const struct mw_domain *domain)
{
    return mw_max(domain->usage.at[MW_AT_PEAK].bytes,
                  domain->pool ? domain->pool->peak_held_bytes : 0);
}

static int by_most_held(const void *a, const void *b)
{
    const struct mw_domain *one = *(const struct mw_domain *const *)a;
    const struct mw_domain *other = *(const struct mw_domain *const *)b;
    return mw_compare(most_held(other), most_held(one)) ?: mw_compare(one, other);
}

mw_domain_list mw_domains_by_peak(const struct mw_process *process)
{
    mw_domain_list list = {0};
    mw_vec_each (domain, &process->domains)
        if (most_held(domain))
            mw_vec_push(&list, domain);
    mw_vec_sort(&list, by_most_held);
    return list;
}

uint64_t mw_process_peak(const struct mw_process *process)
{
    uint64_t peak = 0;
    mw_vec_each (domain, &process->domains)
        if (!mw_equal(domain->name, MW_RESERVED))
            peak = mw_max(peak, domain->usage.at[MW_AT_PEAK].bytes);
    return peak;
}

static int by_peak(const void *a, const void *b)
{
    const struct mw_process *one = *(const struct mw_process *const *)a;
    const struct mw_process *other = *(const struct mw_process *const *)b;
    return mw_compare(mw_process_peak(other), mw_process_peak(one)) ?: mw_compare(one, other);
}

mw_process_list mw_processes_by_peak(const struct mw_evidence *evidence)
{
    mw_process_list list = {0};
    mw_vec_each (process, &evidence->processes)
        mw_vec_push(&list, process);
    mw_vec_sort(&list, by_peak);
    return list;
}

const struct mw_process *mw_evidence_focus(const struct mw_evidence *evidence)
{
    if (evidence->focus)
        return evidence->focus;
    const struct mw_process *focus = evidence->processes.items;
    uint64_t to_beat = evidence->processes.count ? mw_process_peak(focus) * 2 + MW_MIB : 0;
    mw_vec_each (process, &evidence->processes) {
        if (mw_process_peak(process) > to_beat) {
            focus = process;
            to_beat = mw_process_peak(process);
        }
    }
    return focus;
}

const struct mw_process *mw_process_named(const struct mw_evidence *evidence, const char *name)
{
    char *end;
    const unsigned long number = strtoul(name + (*name == '#'), &end, 10);
    if (*name == '#' && !*end && number && number <= evidence->processes.count)
        return &evidence->processes.items[number - 1];
    const char *rank = mw_starts_with(name, "rank:") ? name + strlen("rank:") : NULL;
    const struct mw_process *found = NULL;
    mw_process_list list = mw_processes_by_peak(evidence);
    mw_vec_each (entry, &list) {
        const struct mw_process *process = *entry;
        if (*end || *name == '#'
                ? !found && mw_equal(rank ? process->rank : process->program, rank ?: name)
                : process->pid == number && (!found || process->ending != MW_REPLACED))
            found = process;
    }
    mw_vec_deinit(&list);
    return found;
}

static void add_signal(struct mw_buffer *out, uint32_t number)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",
        [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",
        [SIGKILL] = "KILL", [SIGUSR1] = "USR1", [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2",
        [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM", [SIGXCPU] = "XCPU",
        [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS",
    };
    if (number < mw_countof(names) && names[number])
        mw_buffer_printf(out, "SIG%s", names[number]);
    else
        mw_buffer_printf(out, "signal %u", number);
}

void mw_add_ending(struct mw_buffer *out, const struct mw_process *process)
{
    switch (process->ending) {
    case MW_RUNNING:
        mw_buffer_puts(out, "was still running");
        break;
    case MW_EXITED:
        mw_buffer_printf(out, "exited with status %u", process->end_code);
        break;
    case MW_SIGNALED:
        mw_buffer_puts(out, "was killed by ");
        add_signal(out, process->end_code);
        break;
    case MW_REPLACED:
        mw_buffer_puts(out, "called exec");
        break;
    default:
        mw_buffer_puts(out, "ended");
    }
}

struct mw_number mw_clock_number(enum mw_clock clock, uint64_t time)
{
    if (clock == MW_NANOSECONDS)
        return mw_time_number(time);
    struct mw_number number;
    if (clock == MW_BYTES_MOVED)
        snprintf(number.text, sizeof number.text, "%.12s of traffic", mw_bytes(time));
    else if (time < 1000000)
        snprintf(number.text, sizeof number.text, "%.12s instructions", mw_count(time));
    else
        snprintf(number.text, sizeof number.text, "%.4g %s instructions",
                 (double)time / (time < 1000000000 ? 1e6 : 1e9),
                 time < 1000000000 ? "million" : "billion");
    return number;
}

const char *mw_verdict_name(enum mw_verdict verdict)
{
    static const char *const names[MW_VERDICT_COUNT] = {
        [MW_VERDICT_UNKNOWN] = "unknown",
        [MW_VERDICT_CLEAN] = "clean",
        [MW_VERDICT_RETAINED] = "retained",
        [MW_VERDICT_FRAGMENTED] = "fragmented",
        [MW_VERDICT_OVERSIZED] = "oversized",
        [MW_VERDICT_OTHER_PROCESS] = "other-process",
        [MW_VERDICT_OOM_KILLED] = "oom-killed",
        [MW_VERDICT_MEMORY_ERROR] = "memory-error",
        [MW_VERDICT_LEAK] = "leak",
        [MW_VERDICT_GROWING] = "growing",
        [MW_VERDICT_DEADLOCK] = "deadlock",
        [MW_VERDICT_NO_DEADLOCK] = "no-deadlock",
    };
    return names[verdict];
}
