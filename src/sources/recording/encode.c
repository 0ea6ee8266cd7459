#include <string.h>

#include "sources/recording/format.h"

struct encoder {
    const struct mw_stacks *stacks;
    struct mw_buffer chunks;
    struct mw_buffer chunk;
};

static void put(struct encoder *encoder, uint64_t value)
{
    mw_buffer_add_varint(&encoder->chunk, value);
}

static void put_string(struct encoder *encoder, const char *text)
{
    put(encoder, mw_string_id(encoder->stacks, text));
}

static void end_chunk(struct encoder *encoder, enum mw_chunk_tag tag)
{
    mw_buffer_add_varint(&encoder->chunks, tag);
    mw_buffer_add_block(&encoder->chunks, encoder->chunk.bytes, encoder->chunk.size);
    mw_buffer_resize(&encoder->chunk, 0);
}

static void put_stacks(struct encoder *encoder)
{
    const struct mw_stacks *stacks = encoder->stacks;
    for (size_t id = 1; id < stacks->strings.count; id++)
        mw_buffer_add_block(&encoder->chunk, stacks->strings.items[id],
                            strlen(stacks->strings.items[id]));
    end_chunk(encoder, MW_CHUNK_STRINGS);

    for (mw_frame_id id = 1; id < stacks->frames.count; id++) {
        const struct mw_frame *frame = mw_frame_at(stacks, id);
        put_string(encoder, frame->function);
        put_string(encoder, frame->file);
        put_string(encoder, frame->module);
        put(encoder, frame->address);
        put(encoder, frame->line);
        put(encoder, frame->inlined_into);
        put(encoder, frame->language);
        put(encoder, frame->role);
    }
    end_chunk(encoder, MW_CHUNK_FRAMES);

    for (mw_frame_id id = 1; id < stacks->frames.count; id++) {
        if (mw_frame_at(stacks, id)->source) {
            put(encoder, id);
            put_string(encoder, mw_frame_at(stacks, id)->source);
        }
    }
    end_chunk(encoder, MW_CHUNK_SOURCES);

    for (size_t id = 1; id < stacks->nodes.count; id++) {
        put(encoder, id - stacks->nodes.items[id].caller);
        put(encoder, stacks->nodes.items[id].frame);
    }
    end_chunk(encoder, MW_CHUNK_STACKS);
}

static void put_usage(struct encoder *encoder, const struct mw_usage *usage)
{
    for (int moment = 0; moment < MW_MOMENT_COUNT; moment++) {
        put(encoder, usage->at[moment].bytes);
        put(encoder, usage->at[moment].blocks);
    }
    put(encoder, usage->calls);
    put(encoder, usage->allocated_bytes);
}

static void put_ticks(struct encoder *encoder, const mw_timeline *ticks, enum mw_chunk_tag tag)
{
    uint64_t time = 0;
    mw_vec_each (tick, ticks) {
        put(encoder, tick->time - time);
        put(encoder, tick->bytes);
        put(encoder, tick->last_bytes);
        size_t count = 0;
        while (count < MW_TICK_SHARES && tick->shares[count].bytes)
            count++;
        put(encoder, count);
        for (size_t i = 0; i < count; i++) {
            put(encoder, tick->shares[i].stack);
            put(encoder, tick->shares[i].bytes);
        }
        time = tick->time;
    }
    end_chunk(encoder, tag);
}

static void put_largest_sites(struct encoder *encoder, const mw_site_totals *largest_sites)
{
    mw_vec_each (total, largest_sites) {
        put(encoder, total->stack);
        put(encoder, total->bytes);
        put(encoder, total->blocks);
    }
}

static void put_contents(struct encoder *encoder, const struct mw_contents *contents)
{
    mw_vec_each (buffer, &contents->buffers) {
        put(encoder, buffer->stack);
        put(encoder, buffer->bytes);
        put(encoder, buffer->count);
        put_string(encoder, buffer->label);
    }
    end_chunk(encoder, MW_CHUNK_BUFFERS);
    put_largest_sites(encoder, &contents->freers);
    end_chunk(encoder, MW_CHUNK_FREERS);
}

static void put_pool_failure(struct encoder *encoder, const struct mw_failure *failure)
{
    put(encoder, failure->supplier);
    put_string(encoder, failure->memory);
    put(encoder, failure->largest_free_bytes);
    put(encoder, failure->device_bytes);
    put(encoder, failure->device_free_bytes);
    put(encoder, failure->counted_bytes);
    end_chunk(encoder, MW_CHUNK_POOL_FAILURE);
    mw_vec_each (size, &failure->sizes) {
        put(encoder, size->count);
        put(encoder, size->bytes);
    }
    end_chunk(encoder, MW_CHUNK_SIZES);
    mw_vec_each (extent, &failure->map) {
        put(encoder, extent->bytes);
        put(encoder, extent->in_use);
    }
    end_chunk(encoder, MW_CHUNK_MAP);
    put_contents(encoder, &failure->contents);
}

static void put_pool(struct encoder *encoder, const struct mw_pool_use *pool)
{
    put(encoder, pool->is_device);
    put(encoder, pool->peak_held_bytes);
    put(encoder, pool->held_bytes);
    put(encoder, pool->idle_bytes);
    put(encoder, pool->device_bytes);
    put(encoder, pool->uncounted_bytes);
    end_chunk(encoder, MW_CHUNK_POOL);
    put_ticks(encoder, &pool->held, MW_CHUNK_HELD);
    put_contents(encoder, &pool->contents);
}

static void put_failure(struct encoder *encoder, const struct mw_failure *failure)
{
    if (!failure)
        return;
    put(encoder, failure->times);
    put(encoder, failure->time);
    put(encoder, failure->recovered);
    put(encoder, failure->stack);
    put(encoder, failure->requested_bytes);
    put(encoder, failure->in_use_bytes);
    put(encoder, failure->held_bytes);
    put(encoder, failure->other_bytes);
    put(encoder, failure->limit_bytes);
    put_string(encoder, failure->limit_name);
    put_largest_sites(encoder, &failure->largest_sites);
    end_chunk(encoder, MW_CHUNK_FAILURE);
    put_pool_failure(encoder, failure);
}

static void put_failures(struct encoder *encoder, const struct mw_process *process)
{
    put_failure(encoder, process->first_failure);
    put_failure(encoder, process->failure);
    if (process->kill) {
        put(encoder, process->kill->scope);
        put(encoder, process->kill->limit_bytes);
        put_string(encoder, process->kill->cgroup);
        end_chunk(encoder, MW_CHUNK_KILL);
    }
    if (process->residency.time) {
        put(encoder, process->residency.time);
        for (size_t part = 0; part < MW_PART_COUNT; part++)
            put(encoder, process->residency.parts[part]);
        end_chunk(encoder, MW_CHUNK_RESIDENCY);
    }
}

static void put_thread(struct encoder *encoder, const struct mw_thread *thread)
{
    const struct mw_sighting *sighting = &thread->sighting;
    const char *wait = mw_wait_name(sighting->wait) ?: "";
    put(encoder, thread->tid);
    put_string(encoder, thread->name);
    put(encoder, thread->stack);
    put(encoder, (uint8_t)sighting->state);
    put(encoder, sighting->motion);
    mw_buffer_add(&encoder->chunk, wait, strlen(wait) + 1);
    put(encoder, thread->lock_address);
    put_string(encoder, thread->lock_name);
    put(encoder, sighting->owner);
    put(encoder, sighting->owner_tid);
    put(encoder, sighting->readers);
    put(encoder, sighting->is_shared);
    put(encoder, sighting->time_left);
    put_string(encoder, sighting->object);
    end_chunk(encoder, MW_CHUNK_THREAD);
}

static void put_stall(struct encoder *encoder, const struct mw_threads *threads)
{
    put(encoder, threads->time);
    put(encoder, threads->watch_time);
    put(encoder, threads->pause_time);
    put(encoder, threads->complete);
    end_chunk(encoder, MW_CHUNK_STALL);
    mw_vec_each (thread, &threads->all)
        put_thread(encoder, thread);
}

static void put_check(struct encoder *encoder, const struct mw_check *check)
{
    put(encoder, check->finished);
    put(encoder, check->has_totals);
    put(encoder, check->exit_bytes);
    put(encoder, check->suppressed_bytes);
    put(encoder, check->suppressed_errors);
    put(encoder, check->unlisted_errors);
    put(encoder, check->guarded_calls);
    put(encoder, check->search_time);
    end_chunk(encoder, MW_CHUNK_CHECK);
    mw_vec_each (leak, &check->leaks) {
        put(encoder, leak->kind);
        put(encoder, leak->bytes);
        put(encoder, leak->blocks);
        put(encoder, leak->stack);
    }
    end_chunk(encoder, MW_CHUNK_LEAKS);
    mw_vec_each (misuse, &check->misuses) {
        put_string(encoder, misuse->kind);
        put_string(encoder, misuse->message);
        put_string(encoder, misuse->detail);
        put(encoder, misuse->times);
        put(encoder, misuse->is_late);
        put(encoder, misuse->stack);
        put(encoder, misuse->allocated);
        put(encoder, misuse->freed);
        end_chunk(encoder, MW_CHUNK_MISUSE);
    }
}

static void put_domain(struct encoder *encoder, const struct mw_domain *domain)
{
    put_string(encoder, domain->name);
    put_usage(encoder, &domain->usage);
    put(encoder, domain->peak_time);
    put(encoder, domain->failure_count);
    put(encoder, domain->sample_bytes);
    end_chunk(encoder, MW_CHUNK_DOMAIN);

    mw_stack previous = 0;
    mw_vec_each (site, &domain->sites) {
        put(encoder, site->stack - previous);
        put_usage(encoder, &site->usage);
        previous = site->stack;
    }
    end_chunk(encoder, MW_CHUNK_SITES);
    put_ticks(encoder, &domain->timeline, MW_CHUNK_TIMELINE);
    if (domain->pool)
        put_pool(encoder, domain->pool);
}

static void put_process(struct encoder *encoder, const struct mw_process *process)
{
    put(encoder, process->pid);
    put(encoder, process->parent_pid);
    put_string(encoder, process->command);
    put_string(encoder, process->program);
    put(encoder, process->forked);
    put(encoder, process->ending);
    put(encoder, process->end_code);
    put(encoder, process->start_time);
    put(encoder, process->end_time);
    put(encoder, process->peak_resident_bytes);
    put(encoder, process->teardown_time);
    put_string(encoder, process->rank);
    put_string(encoder, process->host);
    put(encoder, process->date);
    end_chunk(encoder, MW_CHUNK_PROCESS);
    put_failures(encoder, process);
    if (process->check)
        put_check(encoder, process->check);
    if (process->threads)
        put_stall(encoder, process->threads);
    put_ticks(encoder, &process->resident, MW_CHUNK_RESIDENT);
    mw_vec_each (domain, &process->domains)
        put_domain(encoder, domain);
}

void mw_format_encode(const struct mw_evidence *evidence, struct mw_buffer *ret)
{
    struct encoder encoder = {.stacks = &evidence->stacks};
    put_stacks(&encoder);
    mw_vec_each (gap, &evidence->gaps) {
        put_string(&encoder, gap->kind);
        put_string(&encoder, gap->summary);
        put_string(&encoder, gap->advice);
        end_chunk(&encoder, MW_CHUNK_GAP);
    }
    mw_vec_each (process, &evidence->processes)
        put_process(&encoder, process);
    mw_format_seal(&encoder.chunks, ret);
    mw_buffer_deinit(&encoder.chunks);
    mw_buffer_deinit(&encoder.chunk);
}
