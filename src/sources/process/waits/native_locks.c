/* Infers who holds a native lock that records no owner: Rust's, OpenMP's, a semaphore, or a
 * read-write lock that is held for reading. The clues are a guard among a frame's variables, an
 * earlier call in a function that is on the stack, and the lock's address on a stack. */
#include "catalog/components.h"
#include "catalog/waits.h"
#include "sources/process/waits/scene.h"
#include "symbols/variables.h"

#include "arch/decode.h"

enum { WORD = 8, MOST_LOCKS = 64, LARGEST_FUNCTION = 64 << 10 };

/* An Arc's counts, or a structure's other members, may lie before the lock. */
enum { FARTHEST_START = 64, BYTES_BEHIND_POINTER = 256, LARGEST_GUARD = 64 };

struct lock {
    uint64_t address;
    const struct mw_lock_function *function; /* in which its waiters are; may be NULL */
    enum mw_wait wait;
    const char *name;
    struct mw_clue *clues; /* one for each actor */
};

struct search {
    struct mw_scene *scene;
    struct mw_target *target;
    MW_VEC(struct lock) locks;
    bool has_mutexes; /* and not only semaphores, which idle programs wait on */
    const struct mw_actor *actor;
    MW_VEC(uint64_t) words; /* on its stack and in its registers */
};

static struct lock *lock_at(const struct search *search, uint64_t address)
{
    mw_vec_each (lock, &search->locks)
        if (lock->address == address)
            return lock;
    return NULL;
}

static bool awaits_native_lock(const struct mw_actor *actor)
{
    return actor->blocker->is_ownerless && !actor->waits_in_python && !actor->seen->call;
}

static void list_lock(struct search *search, const struct mw_actor *actor)
{
    const struct mw_thread *seen = actor->seen;
    if (!awaits_native_lock(actor) || lock_at(search, seen->lock_address) ||
        search->locks.count == MOST_LOCKS)
        return;
    search->has_mutexes |= seen->sighting.wait != MW_WAIT_SEMAPHORE;
    mw_vec_push(&search->locks,
                {seen->lock_address, actor->blocker->function, seen->sighting.wait, seen->lock_name,
                 mw_zalloc(search->scene->actors.count, sizeof(struct mw_clue))});
}

static struct mw_clue *clue_for(const struct search *search, const struct lock *lock)
{
    return &lock->clues[search->actor - search->scene->actors.items];
}

static void note(const struct search *search, const struct lock *lock, struct mw_clue clue)
{
    if (lock && clue.basis > clue_for(search, lock)->basis)
        *clue_for(search, lock) = clue;
}

static void note_pointer(const struct search *search, uint64_t pointer)
{
    mw_vec_each (lock, &search->locks)
        if (lock->address - pointer <= (lock->wait == MW_WAIT_SEMAPHORE ? 0 : FARTHEST_START))
            note(search, lock, (struct mw_clue){MW_MENTIONED});
}

/* The locks that the block at `pointer` points to, such as a vector of guards. */
static void note_behind(const struct search *search, uint64_t pointer, struct mw_clue clue)
{
    uint64_t words[BYTES_BEHIND_POINTER / WORD];
    const struct mw_mapping *mapping = mw_target_mapping(search->target, pointer);
    if (!mapping || !mw_is_anonymous(mapping) || pointer % WORD ||
        !mw_target_read(search->target, pointer, words, sizeof words))
        return;
    for (size_t at = 0; at < mw_countof(words); at++)
        note(search, lock_at(search, words[at]), clue);
}

/* Above the outermost frame lie the thread's locals and the program's arguments. */
static void search_stack(struct search *search)
{
    const struct mw_capture *capture = search->actor->capture;
    const uint64_t bottom = capture->registers.values[MW_SP];
    const uint64_t top = mw_vec_last(&capture->native.frames)->registers.values[MW_SP];
    search->words.count = 0;
    for (size_t at = 0; at + WORD <= mw_min(top - bottom, capture->memory.size); at += WORD) {
        uint64_t *word = mw_vec_push(&search->words, 0);
        memcpy(word, capture->memory.bytes + at, sizeof *word);
        if (search->has_mutexes && (*word < bottom || *word > top) &&
            !search->actor->seen->lock_address)
            note_behind(search, *word, (struct mw_clue){MW_MENTIONED});
    }
    for (unsigned number = 0; number < MW_REGISTER_COUNT; number++)
        if (mw_register_is_known(&capture->registers, number))
            mw_vec_push(&search->words, capture->registers.values[number]);
    mw_vec_each (word, &search->words)
        note_pointer(search, *word);
}

static bool has_word(const struct search *search, uint64_t value)
{
    mw_vec_each (word, &search->words)
        if (*word == value)
            return true;
    return false;
}

/* A call that takes a lock. `argument` is 0 unless the code before it names one global. */
struct taking {
    const struct mw_lock_function *function;
    uint64_t argument;
    uint64_t address;
    uint64_t offset; /* of the lock in a structure, where the code shows it */
};

typedef MW_VEC(struct taking) takings;

static void note_call(takings *open, struct taking call, bool takes)
{
    if (takes) {
        mw_vec_push(open, call);
        return;
    }
    for (size_t at = open->count; at-- > 0;) {
        struct taking *earlier = &open->items[at];
        if (earlier->function == call.function &&
            (earlier->argument == call.argument || !earlier->argument || !call.argument)) {
            memmove(earlier, earlier + 1, (--open->count - at) * sizeof *earlier);
            return;
        }
    }
}

/* Goes through the function in order of address, up to the call that it is in. */
static takings find_takings(const struct search *search, const struct mw_module *module,
                            uint64_t address)
{
    takings open = {0};
    const uint64_t start =
        mw_binary_function_start(module->binary, address - module->bias) + module->bias;
    mw_autobuffer code = {0};
    if (address - start < LARGEST_FUNCTION)
        mw_target_copy(search->target, start, address - start, &code);
    uint64_t argument = 0;
    uint64_t offset = 0;
    size_t loads = 0;
    struct mw_register_guesses guesses = {0};
    for (size_t end = MW_LONGEST_CALL; end <= code.size; end++) {
        const uint8_t *last = (const uint8_t *)code.bytes + end - MW_LONGEST_CALL;
        const struct mw_argument found = mw_argument_before(&guesses, last, start + end);
        const uint64_t loaded = found.address;
        const struct mw_mapping *data = loaded ? mw_target_mapping(search->target, loaded) : NULL;
        if (data && data->is_writable) {
            note_pointer(search, argument = loaded);
            loads++;
        }
        offset = found.offset ?: offset;
        const uint64_t callee = mw_call_before(last, start + end).address
                                    ? mw_callee_before(search->target, start + end)
                                    : 0;
        if (!mw_module_at(search->target, callee))
            continue;
        bool takes;
        const struct mw_lock_function *function =
            mw_lock_function_named(mw_function_at(search->target, callee), &takes);
        if (function)
            note_call(&open,
                      (struct taking){function, loads == 1 ? argument : 0, start + end - 1, offset},
                      takes);
        offset = loads = 0;
    }
    return open;
}

static bool may_have_taken(const struct search *search, const struct lock *lock,
                           const struct taking *taking)
{
    const bool is_awaited = search->actor->seen->lock_address == lock->address;
    if (taking->function->wait != lock->wait || (is_awaited && lock->wait == MW_WAIT_SEMAPHORE))
        return false;
    if (taking->function->has_one_lock)
        return taking->function == lock->function;
    return taking->argument ? taking->argument == lock->address
                            : !is_awaited && (clue_for(search, lock)->basis ||
                                              has_word(search, lock->address - taking->offset));
}

static void search_code(const struct search *search, const struct mw_module *module,
                        uint64_t address)
{
    mw_autovec takings open = find_takings(search, module, address);
    mw_vec_each (taking, &open) {
        mw_vec_each (lock, &search->locks) {
            if (!may_have_taken(search, lock, taking))
                continue;
            const mw_frame_id line = mw_binary_resolve(
                module->binary, taking->address - module->bias, mw_scene_stacks(search->scene));
            note(search, lock, (struct mw_clue){MW_TAKEN, line});
        }
    }
}

static bool is_users_file(const char *file)
{
    return file && !mw_is_installed(&(struct mw_frame){.file = file}) &&
           !mw_matches_any(file, MW_PATTERNS("/rustc/*", "/rust/*"));
}

/* C++ has a variable in scope from the start of its block, and so before it has a value. */
static bool is_constructed(const struct search *search, mw_frame_id at,
                           const struct mw_variable *guard, const struct lock *lock)
{
    const struct mw_stacks *stacks = mw_scene_stacks(search->scene);
    bool is_past = mw_ends_with(guard->file, ".rs");
    for (; at && !is_past; at = mw_frame_at(stacks, at)->inlined_into) {
        const struct mw_frame *frame = mw_frame_at(stacks, at);
        if (!frame->file || !mw_equal(mw_basename(frame->file), mw_basename(guard->file)))
            continue;
        if (frame->line == guard->line)
            return !lock || lock->address != search->actor->seen->lock_address;
        is_past = frame->line > guard->line;
    }
    return is_past;
}

static void note_guard(const struct search *search, mw_frame_id at, const struct mw_variable *guard,
                       bool is_collection, uint64_t word)
{
    const struct lock *lock = lock_at(search, word);
    if ((!lock && !is_collection) || !is_constructed(search, at, guard, lock))
        return;
    struct mw_stacks *stacks = mw_scene_stacks(search->scene);
    const struct mw_frame declaration = {mw_intern(stacks, guard->function), guard->file,
                                         .line = guard->line};
    const struct mw_clue clue = {MW_TAKEN, mw_intern_frame(stacks, &declaration)};
    if (lock)
        note(search, lock, clue);
    else
        note_behind(search, word, clue);
}

/* A lock on the heap has no symbol, but a variable may point to it, or to its Arc. */
static void note_name(const struct search *search, const struct mw_variable *variable,
                      uint64_t word)
{
    mw_vec_each (lock, &search->locks)
        if (!lock->name && (lock->address == word || lock->address == word + UINT64_C(2) * WORD))
            lock->name = mw_intern(mw_scene_stacks(search->scene), variable->name);
}

static void search_locals(const struct search *search, const struct mw_module *module,
                          const struct mw_native_frame *frame)
{
    struct mw_stacks *stacks = mw_scene_stacks(search->scene);
    const uint64_t address = frame->address - module->bias;
    mw_autovec mw_locals locals = {0};
    if (!mw_list_locals(module->binary, address, stacks, &locals))
        return;
    const mw_frame_id at = mw_binary_resolve(module->binary, address, stacks);
    mw_vec_each (local, &locals) {
        if (!is_users_file(local->variable.file))
            continue;
        const char *type = mw_full_type_name(local->variable.type);
        const bool is_guard = mw_matches_any(type, mw_guard_types);
        for (uint64_t offset = 0; offset < mw_min(local->piece.size, LARGEST_GUARD);
             offset += WORD) {
            const uint64_t word =
                mw_word_of_piece(search->target, frame, module, &local->piece, offset);
            if (is_guard)
                note_guard(search, at, &local->variable, mw_starts_with(type, "Vec<"), word);
            else if (local->piece.size == WORD)
                note_name(search, &local->variable, word);
        }
    }
}

static void search_thread(struct search *search)
{
    const struct mw_native_stack *stack = &search->actor->capture->native;
    if (!stack->frames.count)
        return;
    search_stack(search);
    mw_vec_each (frame, &stack->frames) {
        const struct mw_module *module = mw_module_at(search->target, frame->address);
        if (!module || module->is_libc ||
            (module == search->scene->python->module && mw_python_has_own_file(module->name)))
            continue;
        if (search->has_mutexes && frame < mw_vec_last(&stack->frames))
            search_locals(search, module, frame);
        search_code(search, module, frame->address);
    }
}

void mw_find_native_holders(struct mw_scene *scene)
{
    struct search search = {scene, scene->python->target};
    mw_vec_each (actor, &scene->actors)
        list_lock(&search, actor);
    for (size_t at = 0; at < scene->actors.count && search.locks.count; at++) {
        search.actor = &scene->actors.items[at];
        search_thread(&search);
    }
    mw_vec_each (actor, &scene->actors) {
        const struct lock *lock =
            awaits_native_lock(actor) ? lock_at(&search, actor->seen->lock_address) : NULL;
        if (lock) {
            actor->seen->lock_name = lock->name;
            mw_infer_holders(scene, actor, lock->clues);
        }
    }
    mw_vec_each (lock, &search.locks)
        free(lock->clues);
    mw_vec_deinit(&search.locks);
    mw_vec_deinit(&search.words);
}
