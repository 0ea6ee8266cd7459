#include "cli/lookout.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/alarm.h"
#include "cli/touches.h"
#include "sources/graph/look.h"
#include "sources/recording/looks.h"
#include "sources/recording/stub.h"

#define SHORTEST_PAUSE (10 * MW_MILLISECOND)
#define LONGEST_PAUSE (500 * MW_MILLISECOND)
#define LEAST_ALLOWANCE MW_SECOND

enum {
    PAUSES_PER_AGE = 64,
    PAUSE_PER_WORK = 20,
    PAUSE_PER_LISTING = 100, /* a script may leave thousands of ledgers */
    KEPT_LOOKS = 8,
    FEW_LOOKS = 3,
    LEAST_BYTES_AT_END = 256 << 10,
    USUAL_NANOSECONDS_PER_BLOCK = 550
};

enum occasion { AT_GROWTH, AT_FAILURE, AT_END };

struct image {
    char *path;
    struct subject {
        struct mw_follower follower;
        struct mw_alarm alarm;
        struct mw_touches touches;
        struct mw_evidence looks;
        uint64_t stopped_time;    /* in all looks so far */
        uint64_t next_pause_time; /* as expected */
        bool has_failure_look;
        int writer; /* the pid that was found to have the ledger mapped */
        bool is_refused;
    } * subject; /* NULL once it has ended */
};

struct mw_lookout {
    const char *folder;
    const struct mw_options *options;
    int requests;     /* see mw_clerk_watch_for_looks */
    int stop_pipe[2]; /* closing it is the signal, since that cannot fail */
    pthread_t thread;
    pthread_mutex_t lock;
    struct mw_looker looker;
    MW_VEC(struct image) images;
    struct mw_hash image_index;
    bool wants_last_look;
    uint64_t youngest_start; /* of the images */
    uint64_t looking_time;   /* in this round, as processor time */
};

/* The pauses go by this clock, so that a busy machine does not stretch them. */
static uint64_t processor_time(void)
{
    return mw_clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static void forget(struct image *image)
{
    if (!image->subject)
        return;
    mw_follower_deinit(&image->subject->follower);
    mw_alarm_deinit(&image->subject->alarm);
    mw_evidence_deinit(&image->subject->looks);
    free(image->subject);
    image->subject = NULL;
}

static void add_if_new(const char *path, void *context)
{
    struct mw_lookout *lookout = context;
    const uint64_t hash = mw_hash_bytes(path, strlen(path), 0);
    struct mw_hash_search search = mw_hash_search(&lookout->image_index, hash);
    for (uint32_t id; mw_hash_next(&search, &id);)
        if (mw_equal(lookout->images.items[id].path, path))
            return;
    struct mw_ledger_header header;
    if (!mw_ledger_read_header(path, &header))
        return;
    mw_hash_add(&lookout->image_index, hash, lookout->images.count);
    struct image *image = mw_vec_push(&lookout->images, {mw_format("%s", path)});
    if (header.version != MW_LEDGER_VERSION || header.exit_time)
        return;
    struct subject *subject = image->subject = mw_zalloc(1, sizeof *subject);
    mw_follower_init(&subject->follower, path);
    mw_evidence_init(&subject->looks);
    mw_vec_push(&subject->looks.processes, {(uint32_t)header.pid});
    lookout->youngest_start = mw_max(lookout->youngest_start, header.start_time);
}

/* Lets a thread go on that waits in probe/core/look.h. */
static void answer(void *context)
{
    const struct mw_follower *follower = context;
    const struct mw_ledger_header *header = &follower->ledger.header;
    if (header->looks_asked == header->looks_answered)
        return;
    mw_autoclose int fd = open(follower->path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    __atomic_thread_fence(__ATOMIC_RELEASE); /* the look has read all before the thread goes on */
    (void)!pwrite(fd, &header->looks_asked, sizeof header->looks_asked,
                  offsetof(struct mw_ledger_header, looks_answered));
}

/* Only the latest attempt's trouble is worth telling. */
static void save(struct subject *subject, const char *trouble)
{
    const struct mw_process *process = subject->looks.processes.items;
    subject->looks.gaps.count = 0;
    if (trouble)
        mw_evidence_gap(&subject->looks, MW_NO_KEEPERS_GAP, NULL,
                        "What keeps the memory of process %u %s not known: %s.", process->pid,
                        process->looks.count ? "by now is" : "is", trouble);
    mw_looks_save(&subject->looks, subject->follower.path);
}

/* Shapes are read while the process runs again, so it may have ended by then. */
static void inherit_shapes(const struct mw_look *earlier, struct mw_look *look)
{
    mw_vec_each (keeper, &look->keepers)
        mw_vec_each (known, &earlier->keepers)
            if (!keeper->shape && mw_same_keeper(known, keeper))
                keeper->shape = known->shape;
}

static void add_look(mw_looks *looks, struct mw_look look)
{
    if (looks->count)
        inherit_shapes(mw_vec_last(looks), &look);
    mw_vec_push(looks, look);
    if (looks->count > KEPT_LOOKS) {
        mw_look_deinit(looks->items);
        memmove(looks->items, looks->items + 1, --looks->count * sizeof *looks->items);
    }
}

/* `time_left` is for stopping the process, or UINT64_MAX. */
static void look_at(struct mw_lookout *lookout, struct subject *subject, enum occasion occasion,
                    uint64_t time_left)
{
    const uint64_t start = mw_now();
    const uint64_t spent = processor_time();
    struct mw_process *process = subject->looks.processes.items;
    struct mw_look_request request = {
        process->pid, &subject->follower, &subject->looks.stacks,
        answer,       &subject->follower, .most_blocks = time_left / USUAL_NANOSECONDS_PER_BLOCK};
    struct mw_look look;
    pthread_mutex_lock(&lookout->lock);
    struct mw_error *error = mw_look_at(&lookout->looker, &request, &look);
    pthread_mutex_unlock(&lookout->lock);
    subject->stopped_time += look.pause_time;
    subject->next_pause_time = (request.has_more_blocks ? time_left : look.pause_time) / 4 * 5;
    subject->has_failure_look |= occasion == AT_FAILURE;
    subject->is_refused = error;
    look.time = start;
    look.is_at_failure = occasion == AT_FAILURE;
    look.is_at_end = occasion == AT_END;
    if (look.blocks) {
        mw_alarm_note_look(&subject->alarm);
        add_look(&process->looks, look);
        save(subject, NULL);
    } else if (error) {
        save(subject, error->message);
    } else if (request.has_more_blocks && !process->looks.count) {
        save(subject, "a look would stop it for over a tenth of its time, which --keepers allows");
    }
    mw_error_destroy(error);
    lookout->looking_time += processor_time() - spent;
}

/* Looks may take a tenth of a process's time. */
static uint64_t share_of(const struct subject *subject)
{
    return mw_rest(mw_now(), subject->follower.ledger.header.start_time) / 10;
}

/* The first look at a failure may be the last chance. */
static uint64_t time_left_for(const struct mw_lookout *lookout, const struct subject *subject,
                              bool is_at_failure)
{
    return lookout->options->keepers || (is_at_failure && !subject->has_failure_look)
               ? UINT64_MAX
               : mw_rest(mw_max(share_of(subject), LEAST_ALLOWANCE), subject->stopped_time);
}

static void sample_touches(struct mw_lookout *lookout, struct subject *subject)
{
    const uint64_t spent = processor_time();
    const size_t gap_count = subject->looks.gaps.count;
    pthread_mutex_lock(&lookout->lock);
    const bool has_news = mw_touches_poll(&subject->touches, &subject->follower.ledger.header,
                                          lookout->looker.symbolizer, &subject->looks);
    pthread_mutex_unlock(&lookout->lock);
    subject->looks.gaps.count = gap_count; /* the ledger has the same ones */
    if (has_news)
        mw_looks_save(&subject->looks, subject->follower.path);
    lookout->looking_time += processor_time() - spent;
}

/* A young process may be stopped for more than its share, but then its looks lie further apart. */
static bool is_short_of_time(const struct mw_lookout *lookout, const struct subject *subject)
{
    return !lookout->options->keepers &&
           share_of(subject) < subject->stopped_time + FEW_LOOKS * subject->next_pause_time;
}

/* The ledger's writer may be another user, who could name any process. */
static bool is_its_writer(const struct image *image, int pid)
{
    struct subject *subject = image->subject;
    if (subject->writer != pid && mw_ledger_is_mapped_by(image->path, pid))
        subject->writer = pid;
    return subject->writer == pid;
}

static void follow(struct mw_lookout *lookout, struct image *image)
{
    struct subject *subject = image->subject;
    const bool has_few_left = is_short_of_time(lookout, subject);
    const bool has_grown = mw_alarm_poll(&subject->alarm, &subject->follower, has_few_left);
    const struct mw_ledger_header *header = &subject->follower.ledger.header;
    const bool is_asked = header->looks_asked != header->looks_answered;
    /* In another pid namespace, the pid is another process's. */
    const bool is_gone = header->exit_time || subject->follower.ledger.damaged ||
                         mw_birth_of(header->pid) != header->birth ||
                         !is_its_writer(image, header->pid);
    const uint64_t time_left = time_left_for(lookout, subject, is_asked);
    if (!is_gone && !header->teardown_work && !subject->is_refused && (has_grown || is_asked) &&
        time_left > subject->next_pause_time)
        look_at(lookout, subject, is_asked ? AT_FAILURE : AT_GROWTH, time_left);
    answer(&subject->follower);
    if (!is_gone && !subject->is_refused && !lookout->looker.is_spent)
        sample_touches(lookout, subject);
    if (is_gone && !is_asked)
        forget(image);
}

/* The process has ended its own recording, and waits for the answer. After a failure, the look that
 * was taken then says more. */
static void look_at_end(struct mw_lookout *lookout, struct subject *subject)
{
    const struct mw_ledger *ledger = &subject->follower.ledger;
    mw_follower_update(&subject->follower);
    int64_t most = 0;
    mw_vec_each (domain, &ledger->domains)
        most = mw_max(most, (*domain)->bytes);
    if (ledger->header.is_attached && most >= LEAST_BYTES_AT_END && !subject->has_failure_look &&
        !subject->is_refused && mw_birth_of(ledger->header.pid) == ledger->header.birth)
        look_at(lookout, subject, AT_END, UINT64_MAX);
}

static void keep_watch(void *context)
{
    struct mw_lookout *lookout = context;
    for (uint64_t pause = SHORTEST_PAUSE;;) {
        struct pollfd signals[] = {{lookout->stop_pipe[0], POLLIN}, {lookout->requests, POLLIN}};
        poll(signals, mw_countof(signals), (int)(pause / MW_MILLISECOND));
        if (signals[0].revents)
            break;
        if (signals[1].revents)
            (void)!read(lookout->requests, (char[256]){0}, 256);
        const uint64_t spent = processor_time();
        lookout->looking_time = 0;
        (void)!mw_ledgers_visit(lookout->folder, add_if_new, lookout);
        const uint64_t listing_time = processor_time() - spent;
        mw_vec_each (image, &lookout->images)
            if (image->subject)
                follow(lookout, image);
        pause = mw_rest(mw_now(), lookout->youngest_start) / PAUSES_PER_AGE;
        pause = mw_min(mw_max(pause, listing_time * PAUSE_PER_LISTING), LONGEST_PAUSE);
        pause = mw_max(mw_max(pause, SHORTEST_PAUSE),
                       mw_rest(processor_time() - spent, lookout->looking_time) * PAUSE_PER_WORK);
    }
    if (!mw_acquire(lookout->wants_last_look))
        return;
    (void)!mw_ledgers_visit(lookout->folder, add_if_new, lookout);
    mw_vec_each (image, &lookout->images)
        if (image->subject)
            look_at_end(lookout, image->subject);
}

static void *run(void *context)
{
    struct mw_lookout *lookout = context;
    lookout->looker.is_spent |= !mw_attempt(keep_watch, lookout);
    mw_close_at(&lookout->requests); /* so that no process waits for a look */
    return NULL;
}

static void release(struct mw_lookout *lookout)
{
    mw_vec_each (image, &lookout->images) {
        forget(image);
        free(image->path);
    }
    mw_vec_deinit(&lookout->images);
    mw_hash_deinit(&lookout->image_index);
    mw_looker_deinit(&lookout->looker);
    mw_close_at(&lookout->requests);
    mw_close_at(&lookout->stop_pipe[0]);
    mw_close_at(&lookout->stop_pipe[1]);
    free(lookout);
}

struct mw_lookout *mw_lookout_create(const char *folder, const struct mw_options *options,
                                     struct mw_clerk *clerk)
{
    if (options->no_keepers || (options->sample_bytes && !options->keepers))
        return NULL;
    struct mw_lookout *lookout = mw_zalloc(1, sizeof *lookout);
    *lookout = (struct mw_lookout){folder,
                                   options,
                                   mw_clerk_watch_for_looks(clerk),
                                   {-1, -1},
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    mw_looker_init(&lookout->looker, options->debug_folders.items);
    if (pipe2(lookout->stop_pipe, O_CLOEXEC) == 0 &&
        pthread_create(&lookout->thread, NULL, run, lookout) == 0)
        return lookout;
    release(lookout);
    return NULL;
}

void mw_lookout_ask_for_last_look(struct mw_lookout *lookout)
{
    if (lookout)
        mw_publish(lookout->wants_last_look, true);
}

void mw_lookout_destroy(struct mw_lookout *lookout)
{
    if (!lookout)
        return;
    mw_close_at(&lookout->stop_pipe[1]);
    pthread_join(lookout->thread, NULL);
    release(lookout);
}

bool mw_lookout_suspend(struct mw_lookout *lookout)
{
    return !lookout || pthread_mutex_trylock(&lookout->lock) == 0;
}

void mw_lookout_resume(struct mw_lookout *lookout)
{
    if (lookout)
        pthread_mutex_unlock(&lookout->lock);
}
