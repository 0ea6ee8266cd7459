/* A family of programs with known answers. Usage: seeded SEED PACE
 *
 * The seed chooses weights, caches, batches, phases, threads, an ending, and a leak or none. The
 * program prints the function that leaks, or "none". The pace is "flat", "slow" or "bursts", and
 * changes nothing but the sleeps. No block is touched, so a gigabyte costs nothing. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRAME static __attribute__((noipa))

enum { MOST_BLOCKS = 1 << 18, MOST_THREADS = 3, MIB = 1 << 20 };

enum leak { NONE, EACH_STEP, NOW_AND_THEN, SMALL_NODES, ARRAY, QUEUE, SOME_RESULTS, LEAK_KINDS };
enum cache { NO_CACHE, OLDEST_OUT, RANDOM_OUT, MEMO, CACHE_KINDS };
enum ending { KEEPS, FREES_ALL, KILLED, ENDINGS };

static const char *const leak_names[] = {"none",       "leak_each_step", "leak_now_and_then",
                                         "leak_nodes", "leak_array",     "leak_queue",
                                         "make_result"};

struct list {
    void *blocks[MOST_BLOCKS];
    size_t first;
    size_t end;
};

struct worker {
    uint64_t random;
    enum leak leak;
    struct list cache, batch, leaked;
    void *array;
    size_t array_size;
    size_t buffer_size;
    void *buffer;
};

static struct {
    const char *pace;
    int steps, phases, threads, temporaries;
    enum cache cache;
    size_t cache_blocks, cache_block_size;
    int batch_steps;
    size_t batch_block_size;
    int leak_start, leak_period;
    size_t leak_per_step;
    int array_doubles;
} plan;

static struct list weights;
static struct worker workers[MOST_THREADS + 1];
static pthread_barrier_t together;

static size_t between(uint64_t *state, size_t least, size_t most)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return least + (bits ^ bits >> 31) % (most - least + 1);
}

/* Small values are as likely as large ones. */
static size_t by_magnitude(uint64_t *state, size_t least, size_t most)
{
    const size_t top = least << between(state, 0, 64 - __builtin_clzl(most / least));
    return between(state, least, top < most ? top : most);
}

static void push(struct list *list, void *block)
{
    list->blocks[list->end++] = block;
}

static void free_all(struct list *list)
{
    while (list->first < list->end)
        free(list->blocks[list->first++]);
    list->first = list->end = 0;
}

FRAME void use(void *block)
{
}

FRAME void work(struct worker *worker, int count)
{
    while (count--) {
        void *scratch = malloc(by_magnitude(&worker->random, 16, 100000));
        use(scratch);
        free(scratch);
    }
}

/* Each path through these two is a stack of its own. */
FRAME void *weight_right(unsigned path, size_t size);

FRAME void *weight_left(unsigned path, size_t size)
{
    void *block =
        path < 2 ? malloc(size) : (path & 1 ? weight_left : weight_right)(path >> 1, size);
    use(block);
    return block;
}

FRAME void *weight_right(unsigned path, size_t size)
{
    void *block = weight_left(path, size);
    use(NULL);
    return block;
}

FRAME size_t load_weights(uint64_t *random)
{
    const unsigned count = by_magnitude(random, 1, 1000);
    const size_t size = by_magnitude(random, 20 * MIB, 1800 * MIB) / count;
    const int from_one_stack = between(random, 0, 2) == 0;
    for (unsigned i = 0; i < count; i++)
        push(&weights,
             weight_left(from_one_stack ? 0 : 1024 + i, between(random, size / 2, size * 3 / 2)));
    return count * size;
}

FRAME void use_cache(struct worker *worker)
{
    struct list *cache = &worker->cache;
    const int is_full = cache->end - cache->first == plan.cache_blocks;
    if (is_full && plan.cache == MEMO)
        return;
    void *entry =
        malloc(between(&worker->random, plan.cache_block_size / 2, plan.cache_block_size * 3 / 2));
    if (is_full && plan.cache == RANDOM_OUT) {
        void **victim = &cache->blocks[between(&worker->random, 0, cache->end - 1)];
        free(*victim);
        *victim = entry;
        return;
    }
    if (is_full)
        free(cache->blocks[cache->first++]);
    push(cache, entry);
}

FRAME void add_to_batch(struct worker *worker)
{
    if (worker->batch.end == plan.batch_steps)
        free_all(&worker->batch);
    push(&worker->batch, malloc(plan.batch_block_size));
}

/* A buffer that grows to the largest message so far. */
FRAME void fit_buffer(struct worker *worker)
{
    const size_t size = between(&worker->random, 1, 4 * MIB);
    if (size > worker->buffer_size)
        worker->buffer = realloc(worker->buffer, worker->buffer_size = size);
}

FRAME void leak_each_step(struct worker *worker)
{
    push(&worker->leaked, malloc(plan.leak_per_step));
}

FRAME void leak_now_and_then(struct worker *worker)
{
    if (between(&worker->random, 1, plan.leak_period) == 1)
        push(&worker->leaked, malloc(plan.leak_per_step * plan.leak_period));
}

FRAME void leak_nodes(struct worker *worker)
{
    for (int i = 0; i < 50; i++)
        push(&worker->leaked, malloc(plan.leak_per_step / 50));
}

FRAME void leak_array(struct worker *worker, int step)
{
    const size_t needed = (step + 1 - plan.leak_start) * plan.leak_per_step;
    while (needed > worker->array_size) {
        worker->array_size += worker->array_size / (plan.array_doubles ? 1 : 8) + 64;
        worker->array = realloc(worker->array, worker->array_size);
    }
}

/* Three come for each two that leave. */
FRAME void leak_queue(struct worker *worker)
{
    for (int i = 0; i < 3; i++)
        push(&worker->leaked, malloc(plan.leak_per_step));
    for (int i = 0; i < 2; i++)
        free(worker->leaked.blocks[worker->leaked.first++]);
}

/* The leak shares its stack with blocks that are freed. */
FRAME void make_result(struct worker *worker, int may_keep)
{
    void *result = malloc(plan.leak_per_step * 2);
    if (may_keep && between(&worker->random, 0, 1) == 0)
        push(&worker->leaked, result);
    else
        free(result);
}

FRAME void take_step(struct worker *worker, int step)
{
    if (plan.cache)
        use_cache(worker);
    if (plan.batch_steps)
        add_to_batch(worker);
    fit_buffer(worker);
    const enum leak leak = step >= plan.leak_start ? worker->leak : NONE;
    make_result(worker, leak == SOME_RESULTS);
    if (leak == EACH_STEP)
        leak_each_step(worker);
    if (leak == NOW_AND_THEN)
        leak_now_and_then(worker);
    if (leak == SMALL_NODES)
        leak_nodes(worker);
    if (leak == ARRAY)
        leak_array(worker, step);
    if (leak == QUEUE)
        leak_queue(worker);
}

static void wait_after(int step)
{
    if (!strcmp(plan.pace, "slow"))
        usleep(100 * (2 + plan.temporaries / 4)); /* a step takes a few microseconds */
    if (!strcmp(plan.pace, "bursts") &&
        (step == plan.steps / 7 || step == plan.steps * 3 / 5 || step == plan.steps - 1))
        usleep(60000);
}

/* The phases differ in their temporaries. The threads keep step, as those of one job do. */
FRAME void *run_steps(void *argument)
{
    struct worker *worker = argument;
    for (int step = 0; step < plan.steps; step++) {
        if (step % 8 == 0)
            pthread_barrier_wait(&together);
        const int phase = step * plan.phases / plan.steps;
        if (phase == 0)
            work(worker, plan.temporaries);
        else if (phase == 1)
            work(worker, plan.temporaries * 2), use(NULL);
        else
            work(worker, plan.temporaries), use(worker);
        take_step(worker, step);
        wait_after(step);
    }
    return NULL;
}

FRAME void *run_leaking_thread(void *argument)
{
    use(run_steps(argument));
    return NULL;
}

static void choose(uint64_t *random, size_t steady_bytes)
{
    plan.steps = by_magnitude(random, 200, 3000);
    plan.phases = between(random, 1, 3);
    plan.threads = between(random, 0, 1) * between(random, 1, MOST_THREADS);
    plan.temporaries = by_magnitude(random, 1, 40);
    plan.cache = between(random, 0, CACHE_KINDS - 1);
    plan.cache_blocks = plan.steps * between(random, 5, 60) / 100;
    plan.cache_block_size = by_magnitude(random, MIB, 200 * MIB) / plan.cache_blocks;
    plan.batch_steps = between(random, 0, 1) * by_magnitude(random, 4, plan.steps / 3);
    plan.batch_block_size = by_magnitude(random, MIB, 100 * MIB) / (plan.batch_steps + 1);
    plan.leak_start = between(random, 0, 1) * plan.steps * between(random, 0, 75) / 100;
    plan.leak_period = between(random, 1, (plan.steps - plan.leak_start) / 40);
    plan.array_doubles = between(random, 0, 1);
    const size_t least = steady_bytes / 100 > 20 * MIB ? steady_bytes / 100 : 20 * MIB;
    plan.leak_per_step = by_magnitude(random, least, 400 * MIB) / (plan.steps - plan.leak_start);
}

int main(int argc, char **argv)
{
    uint64_t random = strtoull(argv[1], NULL, 10);
    plan.pace = argv[2];
    choose(&random, load_weights(&random));
    const enum leak leak = between(&random, 0, 1) * between(&random, 1, LEAK_KINDS - 1);
    const int leaker = between(&random, 0, plan.threads);
    const enum ending ending = between(&random, 0, ENDINGS - 1);
    printf("%s\n", leak_names[leak]);
    fflush(stdout);

    pthread_t threads[MOST_THREADS + 1];
    pthread_barrier_init(&together, NULL, plan.threads + 1);
    for (int i = 0; i <= plan.threads; i++) {
        workers[i].random = between(&random, 0, UINT32_MAX);
        workers[i].leak = i == leaker ? leak : NONE;
        if (i)
            pthread_create(&threads[i], NULL, i == leaker ? run_leaking_thread : run_steps,
                           &workers[i]);
    }
    run_steps(&workers[0]);
    for (int i = 1; i <= plan.threads; i++)
        pthread_join(threads[i], NULL);

    if (ending == KILLED)
        raise(SIGKILL);
    for (int i = 0; ending == FREES_ALL && i <= plan.threads; i++) {
        free_all(&workers[i].leaked);
        free_all(&workers[i].cache);
        free_all(&workers[i].batch);
        free(workers[i].array);
        free_all(&weights);
    }
    return 0;
}
