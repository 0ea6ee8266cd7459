#include "probe/core/phases.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "probe/core/index.h"
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/core/tally.h"

enum { MOST_PHASES = 250000, MOST_OPEN_RUNS = 16384, DEEPEST_PHASE = 32, MANY_SPANS = 4096 };

struct run {
    const struct mw_local *thread;
    uint32_t phase;
    bool is_of_process;
};

static MW_PER_IMAGE struct {
    uint32_t lock;
    uint32_t version; /* of `runs`; a thread looks its phase up again when this has changed */
    uint32_t run_count;
    struct run *runs; /* those that are open, the oldest first */
    struct mw_table table;

    struct mw_table spans;
    struct mw_index ids; /* by parent and name */
    struct mw_index twins;
    const struct mw_domain **domains; /* by id, if it has an account */
} phases;

static struct mw_ledger_phase *phase_at(uint32_t id)
{
    return mw_table_at(&phases.table, id, sizeof(struct mw_ledger_phase));
}

static struct mw_ledger_span *span_at(uint32_t id)
{
    return mw_table_at(&phases.spans, id, sizeof(struct mw_ledger_span));
}

/* These three return the new record's id, or 0 if there is no room. */
static uint32_t add_phase(void)
{
    static const struct mw_ledger_phase empty;
    return mw_table_append(&phases.table, MW_SECTION_PHASES, &empty, sizeof empty)
               ? phases.table.count - 1
               : 0;
}

static uint32_t add_account(struct mw_ledger_account account)
{
    return mw_table_append(&mw_accounts, MW_SECTION_ACCOUNTS, &account, sizeof account)
               ? mw_accounts.count - 1
               : 0;
}

static uint32_t add_span(struct mw_ledger_span span)
{
    return mw_table_append(&phases.spans, MW_SECTION_SPANS, &span, sizeof span)
               ? phases.spans.count - 1
               : 0;
}

static bool prepare(void)
{
    if (phases.runs)
        return mw_has_phases;
    phases.runs = mw_memory_take(MOST_OPEN_RUNS * sizeof *phases.runs);
    phases.domains = mw_memory_take(MW_MOST_DOMAINS * sizeof *phases.domains);
    add_phase();
    add_account((struct mw_ledger_account){0});
    add_span((struct mw_ledger_span){0});
    /* mw_find_twin acquires it. Other readers only go on to a site that they already hold. */
    mw_publish(mw_has_phases, phases.runs && phases.domains && phases.table.count &&
                                  mw_accounts.count && phases.spans.count &&
                                  mw_index_init(&phases.ids, 64) &&
                                  mw_index_init(&phases.twins, 1024));
    return mw_has_phases;
}

static uint64_t hash_of(const char *name)
{
    return mw_hash_bytes(name, strlen(name), 0);
}

/* Either may be NULL, to match any. */
static struct run *latest_run(const struct mw_local *thread, const char *name)
{
    const uint64_t hash = name ? hash_of(name) : 0;
    for (uint32_t at = phases.run_count; at--;)
        if ((!thread || phases.runs[at].thread == thread) &&
            (!name || phase_at(phases.runs[at].phase)->name_hash == hash))
            return &phases.runs[at];
    return NULL;
}

/* A name that is already among the enclosing ones, as in a recursion, means that same phase. */
static uint32_t find_phase(uint32_t parent, const char *name)
{
    const uint64_t hash = hash_of(name);
    uint32_t depth = 0;
    for (uint32_t id = parent; id; id = phase_at(id)->parent, depth++)
        if (phase_at(id)->name_hash == hash)
            return id;
    parent = depth < DEEPEST_PHASE ? parent : phase_at(parent)->parent;
    const uint64_t key = mw_mix(hash + parent) | 1;
    uint32_t id = (uint32_t)mw_index_get(&phases.ids, key);
    if (id || phases.table.count > MOST_PHASES || !(id = add_phase()))
        return id;
    struct mw_ledger_phase *phase = phase_at(id);
    stpncpy(phase->name, name, sizeof phase->name - 1);
    phase->name_hash = hash;
    phase->parent = parent;
    phase->start_work = mw_peek(mw_header->work);
    return mw_index_put(&phases.ids, key, id) ? id : 0;
}

static const struct run *enclosing_run(void)
{
    const struct run *run = latest_run(&mw_local, NULL);
    for (uint32_t at = phases.run_count; !run && at--;)
        run = phases.runs[at].is_of_process ? &phases.runs[at] : NULL;
    return run;
}

static void open_run(uint32_t id, bool is_of_process)
{
    struct mw_ledger_phase *phase = phase_at(id);
    phases.runs[phases.run_count++] = (struct run){&mw_local, id, is_of_process};
    mw_poke(phases.version, phases.version + 1);
    phase->runs++;
    if (phase->open_runs++)
        return;
    if (phase->newest_span && phases.spans.count > MANY_SPANS + phases.table.count)
        span_at(phase->newest_span)->end_time = 0;
    else
        phase->newest_span = add_span((struct mw_ledger_span){mw_now(), .phase = id});
}

void mw_phase_begin(const char *name, bool is_of_process)
{
    if (!mw_lock(&phases.lock, MW_LOCK_PHASES))
        return;
    const struct run *outer = enclosing_run();
    const uint32_t id = prepare() && phases.run_count < MOST_OPEN_RUNS
                            ? find_phase(outer ? outer->phase : 0, name)
                            : 0;
    if (id)
        open_run(id, is_of_process);
    else
        mw_note_trouble(MW_TROUBLE_TOO_MANY_PHASES);
    mw_unlock(&phases.lock);
}

static int64_t bytes_in(uint32_t account)
{
    int64_t bytes = mw_peek(mw_account_at(account)->bytes);
    for (const struct mw_tally *tally = mw_acquire(mw_newest_tally); tally; tally = tally->older)
        for (uint32_t id = mw_acquire(tally->account); id; id = mw_account_at(id)->parent)
            bytes += id == account ? mw_peek(tally->account_bytes) : 0;
    return bytes;
}

/* A pass over the twins at every end would make a short phase slow, so it waits for a change. */
static void close_account(uint32_t id)
{
    struct mw_ledger_account *account = mw_account_at(id);
    account->kept_bytes = bytes_in(id);
    if (llabs(account->kept_bytes - account->itemized_bytes) <= account->itemized_bytes / 16)
        return;
    account->itemized_bytes = account->kept_bytes;
    for (uint32_t site = account->newest_twin; site; site = mw_life_at(site)->twin.older) {
        const struct mw_ledger_delta *own =
            mw_local.tally ? mw_tally_delta(mw_local.tally, site) : NULL;
        mw_life_at(site)->twin.kept_bytes =
            mw_peek(mw_site_at(site)->bytes) + (own && own->site == site ? own->bytes : 0);
    }
}

static void close_run(struct run *run)
{
    struct mw_ledger_phase *phase = phase_at(run->phase);
    memmove(run, run + 1, (size_t)(&phases.runs[--phases.run_count] - run) * sizeof *run);
    mw_poke(phases.version, phases.version + 1);
    for (uint32_t id = phase->newest_account; id; id = mw_account_at(id)->older)
        close_account(id);
    phase->end_work = mw_peek(mw_header->work);
    if (!--phase->open_runs)
        span_at(phase->newest_span)->end_time = mw_now();
}

static struct run *run_named(const char *name)
{
    return latest_run(&mw_local, name) ?: name ? latest_run(NULL, name) : NULL;
}

void mw_phase_end(const char *name)
{
    if (!mw_lock(&phases.lock, MW_LOCK_PHASES))
        return;
    struct run *run = run_named(name);
    if (run)
        close_run(run);
    mw_unlock(&phases.lock);
}

const char *mw_phase_read(const char *name, uint32_t index, int64_t *peak_ret, int64_t *bytes_ret)
{
    if (!mw_lock(&phases.lock, MW_LOCK_PHASES))
        return NULL;
    const struct run *run = run_named(name);
    uint32_t id = run ? phase_at(run->phase)->newest_account : 0;
    for (; id && index; index--)
        id = mw_account_at(id)->older;
    if (id) {
        *bytes_ret = bytes_in(id);
        *peak_ret = mw_max(mw_peek(mw_account_at(id)->peak_bytes), *bytes_ret);
    }
    mw_unlock(&phases.lock);
    return id ? phases.domains[mw_account_at(id)->domain]->ledger->name : NULL;
}

static uint32_t current_phase(void)
{
    /* The version only sends a thread to the lock. */
    if (mw_local.phase_version != mw_peek(phases.version) &&
        mw_lock(&phases.lock, MW_LOCK_PHASES)) {
        mw_local.phase =
            phases.run_count
                ? (latest_run(&mw_local, NULL) ?: latest_run(phases.runs->thread, NULL))->phase
                : 0;
        mw_local.phase_version = phases.version;
        mw_unlock(&phases.lock);
    }
    return mw_local.phase;
}

/* Returns 0 if there is no room. */
static uint32_t find_account(uint32_t phase_id, const struct mw_domain *domain)
{
    struct mw_ledger_phase *phase = phase_at(phase_id);
    for (uint32_t id = phase->newest_account; id; id = mw_account_at(id)->older)
        if (mw_account_at(id)->domain == domain->id)
            return id;
    const uint32_t parent = phase->parent ? find_account(phase->parent, domain) : 0;
    if ((phase->parent && !parent) || mw_accounts.count >> MW_ACCOUNT_BITS) {
        mw_note_trouble(MW_TROUBLE_TOO_MANY_PHASES);
        return 0;
    }
    phases.domains[domain->id] = domain;
    const uint32_t id = add_account((struct mw_ledger_account){
        .phase = phase_id, .domain = domain->id, .parent = parent, .older = phase->newest_account});
    phase->newest_account = id ?: phase->newest_account;
    return id;
}

static uint32_t add_twin(const struct mw_domain *domain, uint32_t site, uint32_t phase)
{
    const uint32_t account = find_account(phase, domain);
    const struct mw_ledger_life life = {.node = mw_life_at(site)->node,
                                        .domain = domain->id % MW_MOST_DOMAINS,
                                        .account = account % (1 << MW_ACCOUNT_BITS),
                                        .twin = {site, mw_account_at(account)->newest_twin}};
    uint32_t twin = 0;
    if (account && mw_site_add(&life, &twin))
        mw_account_at(account)->newest_twin = twin;
    return twin;
}

MW_NOINLINE uint32_t mw_find_twin(const struct mw_domain *domain, uint32_t site)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* for the tables, which mw_has_phases published */
    const uint32_t phase = current_phase();
    if (!phase)
        return site;
    const uint64_t key = mw_mix((uint64_t)site << 32 | phase) | 1;
    uint32_t twin = (uint32_t)mw_index_get(&phases.twins, key);
    if (!twin && mw_lock(&phases.lock, MW_LOCK_PHASES)) {
        twin = (uint32_t)mw_index_get(&phases.twins, key);
        if (!twin && (twin = add_twin(domain, site, phase)))
            (void)!mw_index_put(&phases.twins, key, twin); /* failure stops the recording */
        mw_unlock(&phases.lock);
    }
    return twin ?: site;
}
