#include "emulator/driver/races.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>

/* Of more unordered readers than this, some are forgotten. */
#define REMEMBERED_READERS 6

/* Clocks grow with the number of unordered actions. Past this many, an action is checked but not remembered.
 */
#define MAX_CHAINS 256

/* One action of one task: a tick on a chain. */
struct race_actor {
  int references;
  size_t chain;
  uint64_t tick;
  int device, stream, node;
  char name[];
};

/* Bytes that share a history. */
typedef struct {
  uint64_t begin, end;
  race_actor *writer;
  bool written_atomically;
  race_actor *readers[REMEMBERED_READERS];
} segment;

static void *segments;
static vector_clock latest; /* the last tick of each chain */
static vector_clock host_clock;
static vector_clock signal_clock;

static void join_all(task *later, const vector_clock *clock, const vector_clock *early_clock,
                     const vector_clock *invariant_clock) {
  task_check(later, clock_join(&later->clock, clock));
  task_check(later, clock_join(&later->early_clock, early_clock));
  task_check(later, clock_join(&later->invariant_clock, invariant_clock));
}

void races_inherit(task *later, const task *earlier, bool programmatic) {
  join_all(later, &earlier->clock, programmatic ? &earlier->early_clock : &earlier->clock,
           programmatic && earlier->has_triggered ? &earlier->trigger_clock : &earlier->clock);
}

void races_trigger(task *kernel) {
  kernel->has_triggered = true;
  task_check(kernel, clock_join(&kernel->trigger_clock, &kernel->clock));
}

void races_show_host(const task *seen) {
  task_check(seen, clock_join(&host_clock, &seen->clock));
}

void races_follow_host(task *submitted) {
  join_all(submitted, &host_clock, &host_clock, &host_clock);
}

void races_signal(const task *sender) {
  task_check(sender, clock_join(&signal_clock, &sender->clock));
}

void races_observe_signals(task *observer) {
  task_check(observer, clock_join(&observer->clock, &signal_clock));
  task_check(observer, clock_join(&observer->invariant_clock, &signal_clock));
}

static void set_actor(race_actor **holder, race_actor *actor) {
  if (actor) actor->references++;
  if (*holder && --(*holder)->references == 0) free(*holder);
  *holder = actor;
}

void races_end_action(task *accessor) {
  set_actor(&accessor->actor, NULL);
}

/* Continues the first chain whose last action came before this task, or else opens one. */
static CUresult begin_action(task *accessor) {
  size_t chain = 0;
  while (chain < latest.count && clock_tick(&accessor->clock, chain) < latest.ticks[chain]) chain++;
  const bool has_chain = chain < MAX_CHAINS;
  if (has_chain) {
    TRY(clock_extend(&latest, chain + 1));
    TRY(clock_extend(&accessor->clock, chain + 1));
    accessor->clock.ticks[chain] = ++latest.ticks[chain];
  }
  const char *name = accessor->work ? accessor->work->name : "a conditional node";
  const size_t name_bytes = strlen(name) + 1;
  race_actor *actor = accessor->actor = malloc(sizeof *actor + name_bytes);
  if (!actor) return fail_host_memory();
  *actor = (race_actor){1,
                        chain,
                        has_chain ? latest.ticks[chain] : 0,
                        accessor->context->device,
                        accessor->stream,
                        accessor->node};
  memcpy(actor->name, name, name_bytes);
  return CUDA_SUCCESS;
}

/* Segments that overlap are equal. */
static int compare_segments(const void *left_segment, const void *right_segment) {
  const segment *left = left_segment;
  const segment *right = right_segment;
  return (left->begin >= right->end) - (left->end <= right->begin);
}

static segment *first_segment_in(uint64_t begin, uint64_t end) {
  segment *first = NULL;
  for (segment key = {begin, end}; key.begin < key.end; key.end = first->begin) {
    segment **found = tfind(&key, &segments, compare_segments);
    if (!found) break;
    first = *found;
  }
  return first;
}

/* Adds a segment with the history of `model`, or with none. */
static segment *add_segment(uint64_t begin, uint64_t end, const segment *model) {
  segment *added = malloc(sizeof *added);
  if (!added) return NULL;
  *added = (segment){begin, end, .written_atomically = model && model->written_atomically};
  if (!tsearch(added, &segments, compare_segments)) {
    free(added);
    return NULL;
  }
  if (!model) return added;
  set_actor(&added->writer, model->writer);
  for (size_t i = 0; i < REMEMBERED_READERS; i++) set_actor(&added->readers[i], model->readers[i]);
  return added;
}

static void remove_segment(segment *old) {
  tdelete(old, &segments, compare_segments);
  set_actor(&old->writer, NULL);
  for (size_t i = 0; i < REMEMBERED_READERS; i++) set_actor(&old->readers[i], NULL);
  free(old);
}

static CUresult split_at(uint64_t address) {
  segment *whole = first_segment_in(address, address + 1);
  if (!whole || whole->begin == address) return CUDA_SUCCESS;
  const uint64_t end = whole->end;
  whole->end = address;
  return add_segment(address, end, whole) ? CUDA_SUCCESS : fail_host_memory();
}

void races_forget(uint64_t begin, size_t size) {
  for (segment *old; (old = first_segment_in(begin, begin + size));) remove_segment(old);
}

static bool is_unordered(const race_actor *other, const task *accessor, const ptx_access *access) {
  const vector_clock *clock = access->before_wait    ? &accessor->early_clock
                              : access->is_invariant ? &accessor->invariant_clock
                                                     : &accessor->clock;
  return other && other != accessor->actor && clock_tick(clock, other->chain) < other->tick;
}

static void describe_actor(char *text, size_t capacity, const race_actor *actor) {
  if (actor->node < 0) {
    snprintf(text, capacity, "%.160s (device %d, stream %d)", actor->name, actor->device, actor->stream);
  } else {
    snprintf(text, capacity, "%.160s (device %d, graph node %d)", actor->name, actor->device, actor->node);
  }
}

static CUresult report(const task *accessor, const ptx_access *access, const segment *shared,
                       const race_actor *other, const char *other_verb) {
  char first[224];
  char second[sizeof first];
  describe_actor(first, sizeof first, other);
  describe_actor(second, sizeof second, accessor->actor);
  const bool too_early = clock_tick(&accessor->clock, other->chain) >= other->tick;
  const allocation *memory = allocation_find(shared->begin);
  char place[96] = "the same condition";
  if (memory) {
    snprintf(place, sizeof place, "%" PRIu64 " bytes at offset %" PRIu64 " of an allocation of %zu",
             shared->end - shared->begin, shared->begin - memory->base, memory->size);
  }
  return emu_fail(CUDA_ERROR_LAUNCH_FAILED, "race: %s %s and %s %s %s, %s", first, other_verb, second,
                  access->kind == PTX_ACCESS_READ ? "reads" : "writes", place,
                  !too_early ? "with no path between them"
                  : access->before_wait
                      ? "after a programmatic edge and before griddepcontrol.wait"
                      : "with ld.global.nc, after a programmatic edge from a kernel that triggers early");
}

static CUresult check_writer(const task *accessor, const ptx_access *access, const segment *shared) {
  const bool both_atomic = shared->written_atomically && access->kind == PTX_ACCESS_SYNCHRONIZING;
  if (both_atomic || !is_unordered(shared->writer, accessor, access)) return CUDA_SUCCESS;
  return report(accessor, access, shared, shared->writer, "writes");
}

static CUresult record_write(task *accessor, const ptx_access *access) {
  for (segment *old; (old = first_segment_in(access->begin, access->end));) {
    TRY(check_writer(accessor, access, old));
    for (size_t i = 0; i < REMEMBERED_READERS; i++) {
      if (is_unordered(old->readers[i], accessor, access))
        return report(accessor, access, old, old->readers[i], "reads");
    }
    remove_segment(old);
  }
  segment *written = add_segment(access->begin, access->end, NULL);
  if (!written) return fail_host_memory();
  set_actor(&written->writer, accessor->actor);
  written->written_atomically = access->kind == PTX_ACCESS_SYNCHRONIZING;
  /* The host may be polling pinned memory. */
  const allocation *memory = allocation_find(access->begin);
  if (memory && allocation_is_on_host(memory)) races_show_host(accessor);
  return CUDA_SUCCESS;
}

static CUresult record_read(task *accessor, const ptx_access *access) {
  for (uint64_t position = access->begin; position < access->end;) {
    segment *next = first_segment_in(position, access->end);
    if (!next || next->begin > position) next = add_segment(position, next ? next->begin : access->end, NULL);
    if (!next) return fail_host_memory();
    TRY(check_writer(accessor, access, next));
    /* A reader that came before this one can give up its place. */
    size_t slot = 0;
    while (slot + 1 < REMEMBERED_READERS && is_unordered(next->readers[slot], accessor, access)) slot++;
    set_actor(&next->readers[slot], accessor->actor);
    position = next->end;
  }
  return CUDA_SUCCESS;
}

CUresult races_record(task *accessor, const ptx_access *access) {
  if (!settings.check_races) return CUDA_SUCCESS;
  if (!accessor->actor) TRY(begin_action(accessor));
  TRY(split_at(access->begin));
  TRY(split_at(access->end));
  return access->kind == PTX_ACCESS_READ ? record_read(accessor, access) : record_write(accessor, access);
}
