/* A load that has been replaced is retired, and a thread of the repository frees it once it is unused. So no
 * reload waits for a stuck request, or for the driver, which frees memory only when the device is idle. */
#include "serving/repository.h"

#include <stdlib.h>
#include <string.h>

typedef struct entry {
  char *name;
  const char *path;
  deployment *current;  /* NULL while unloaded. */
  deployment *retired;  /* The newest first, linked by `older`. */
  size_t retired_count; /* It includes one that is being freed. */
} entry;

struct repository {
  const serving_options *options;
  pthread_mutex_t control_lock; /* One load at a time, which bounds the memory that loading takes. */
  pthread_mutex_t lock;
  pthread_cond_t has_garbage, has_freed;
  pthread_t collector;
  bool has_collector, is_closing, is_flushed;
  entry *entries;
  size_t count;
};

static entry *find_entry(repository *self, const char *name, failure *why) {
  size_t length = strcspn(name, ":");
  for (size_t i = 0; i < self->count; i++) {
    entry *each = &self->entries[i];
    if (strncmp(each->name, name, length) == 0 && !each->name[length]) return each;
  }
  fail(why, FAILURE_NOT_FOUND, "there is no model \"%.200s\"", name);
  return NULL;
}

static size_t count_sequences(deployment *loaded) {
  return loaded && loaded->sequences ? sequences_expire(loaded->sequences) : 0;
}

/* Frees one retired load that nothing needs, if there is one. It gives up the lock meanwhile. */
static bool collect_one(repository *self) {
  for (size_t i = 0; i < self->count; i++) {
    entry *model = &self->entries[i];
    (void)count_sequences(model->current);
    for (deployment **place = &model->retired, *unused; (unused = *place); place = &unused->older) {
      if (unused->users || (!unused->is_unloaded && count_sequences(unused))) continue;
      *place = unused->older;
      pthread_mutex_unlock(&self->lock);
      deployment_destroy(unused);
      pthread_mutex_lock(&self->lock);
      model->retired_count--;
      pthread_cond_broadcast(&self->has_freed);
      return true;
    }
  }
  return false;
}

static void *collect(void *user) {
  repository *self = user;
  pthread_mutex_lock(&self->lock);
  while (!self->is_closing) {
    if (collect_one(self)) continue;
    struct timespec next_expiry = clock_timespec(clock_now() + SECOND);
    pthread_cond_timedwait(&self->has_garbage, &self->lock, &next_expiry);
  }
  pthread_mutex_unlock(&self->lock);
  return NULL;
}

bool repository_create(const serving_options *options, repository **out_repository, failure *why) {
  repository *self = *out_repository = malloc(sizeof *self);
  if (!self) return fail_for_memory(why);
  *self = (repository){
      .options = options, .control_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
  condition_init(&self->has_garbage);
  condition_init(&self->has_freed);
  return true;
}

void repository_destroy(repository *self) {
  if (!self) return;
  pthread_mutex_lock(&self->lock);
  self->is_closing = true;
  pthread_cond_signal(&self->has_garbage);
  pthread_mutex_unlock(&self->lock);
  if (self->has_collector) pthread_join(self->collector, NULL);
  for (size_t i = 0; i < self->count; i++) {
    for (deployment *each = self->entries[i].retired, *next; each; each = next) {
      next = each->older;
      deployment_destroy(each);
    }
    deployment_destroy(self->entries[i].current);
    free(self->entries[i].name);
  }
  free(self->entries);
  free(self);
}

/* The path's last part, without the extension of an executable. */
static char *name_of_path(const char *path) {
  size_t end = strlen(path);
  while (end && path[end - 1] == '/') end--;
  size_t start = end;
  while (start && path[start - 1] != '/') start--;
  if (end - start > 4 && strncmp(path + end - 4, ".xla", 4) == 0) end -= 4;
  return strndup(path + start, end - start);
}

bool repository_add(repository *self, const char *given_name, const char *path, failure *why) {
  entry *entries = reallocarray(self->entries, self->count + 1, sizeof *entries);
  if (entries) self->entries = entries;
  char *name = !entries ? NULL : given_name ? strdup(given_name) : name_of_path(path);
  if (!name) return fail_for_memory(why);
  bool is_taken = find_entry(self, name, why) != NULL;
  entries[self->count++] = (entry){.name = name, .path = path};
  if (!name[strspn(name, ".")] || strchr(name, ':') || !is_utf8(name) || is_taken) {
    return fail(why, FAILURE_INVALID, "\"%s\" is %s; choose another with NAME=PATH", name,
                is_taken ? "the name of two models" : "no name for a model");
  }
  return true;
}

/* Called with both locks. */
static void replace(repository *self, entry *model, deployment *next) {
  deployment *previous = model->current;
  model->current = next;
  if (next && self->is_flushed) deployment_flush(next);
  if (!previous) return;
  deployment_flush(previous);
  previous->is_retired = true;
  previous->older = model->retired;
  model->retired = previous;
  model->retired_count++;
  pthread_cond_signal(&self->has_garbage);
}

static bool wait_until_freed(repository *self, const entry *model, const request_limits *limits,
                             failure *why) {
  pthread_mutex_lock(&self->lock);
  while (model->retired_count && limits_check(limits, why)) {
    limits_wait(limits, &self->has_freed, &self->lock, NO_DEADLINE);
  }
  bool is_freed = !model->retired_count;
  pthread_mutex_unlock(&self->lock);
  return is_freed;
}

/* Called with the control lock. */
static bool load(repository *self, entry *model, failure *why) {
  failure cause;
  deployment *next = deployment_create(self->options, model->name, model->path, &cause);
  if (!next) {
    totals.failed_loads++;
    fail(why, cause.kind, "cannot load \"%s\"%s: %s", model->name,
         model->current ? ", which keeps running as it was" : "", cause.message);
    if (model->current) log_line("%s", why->message);
    return false;
  }
  pthread_mutex_lock(&self->lock);
  replace(self, model, next);
  pthread_mutex_unlock(&self->lock);
  totals.loads++;
  log_line("loaded \"%s\" from %s", model->name, model->path);
  deployment_log_batching(next);
  /* Usually the previous load goes at once, and then the next one has its memory. */
  (void)wait_until_freed(self, model, &(request_limits){.deadline = clock_now() + SECOND}, &cause);
  return true;
}

bool repository_load_all(repository *self, failure *why) {
  self->has_collector = pthread_create(&self->collector, NULL, collect, self) == 0;
  if (!self->has_collector) return fail_for_memory(why);
  for (size_t i = 0; i < self->count; i++) {
    if (!repository_load(self, self->entries[i].name, why)) return false;
  }
  return true;
}

deployment *repository_acquire(repository *self, const char *name, failure *why) {
  const entry *model = find_entry(self, name, why);
  if (!model) return NULL;
  pthread_mutex_lock(&self->lock);
  deployment *found = model->current;
  if (found) found->users++;
  pthread_mutex_unlock(&self->lock);
  if (!found) fail(why, FAILURE_UNAVAILABLE, "the model \"%s\" is unloaded", model->name);
  return found;
}

static bool holds_sequence(deployment *loaded, const char *id) {
  return loaded && loaded->sequences && !loaded->is_unloaded && sequences_has(loaded->sequences, id);
}

deployment *repository_acquire_owner(repository *self, const deployment *current, const char *sequence) {
  failure unused;
  const entry *model = find_entry(self, current->name, &unused);
  pthread_mutex_lock(&self->lock);
  deployment *owner = model->current;
  if (!model->retired || !holds_sequence(owner, sequence)) {
    for (owner = model->retired; owner && !holds_sequence(owner, sequence);) owner = owner->older;
  }
  if (owner == current) owner = NULL;
  if (owner) owner->users++;
  pthread_mutex_unlock(&self->lock);
  return owner;
}

void repository_claim_sequence(repository *self, const deployment *owner, const char *sequence) {
  failure unused;
  const entry *model = find_entry(self, owner->name, &unused);
  pthread_mutex_lock(&self->lock);
  for (deployment *each = model->retired; each; each = each->older) {
    if (each != owner && each->sequences) sequences_drop(each->sequences, sequence);
  }
  pthread_mutex_unlock(&self->lock);
}

void repository_release(repository *self, deployment *used) {
  pthread_mutex_lock(&self->lock);
  if (--used->users == 0 && used->is_retired) pthread_cond_signal(&self->has_garbage);
  pthread_mutex_unlock(&self->lock);
}

/* Called with the control lock. A function's name stands for its model, as long as it has that function. */
static entry *find_controlled(repository *self, const char *name, bool is_loading, failure *why) {
  entry *model = find_entry(self, name, why);
  const char *colon = strchr(name, ':');
  if (!model || !colon || (!model->current && is_loading)) return model;
  if (model->current) return deployment_find(model->current, colon + 1, why) ? model : NULL;
  fail(why, FAILURE_NOT_FOUND, "the model \"%s\" is unloaded, and so has no functions", model->name);
  return NULL;
}

bool repository_load(repository *self, const char *name, failure *why) {
  pthread_mutex_lock(&self->control_lock);
  entry *model = find_controlled(self, name, true, why);
  bool is_loaded = model && load(self, model, why);
  pthread_mutex_unlock(&self->control_lock);
  return is_loaded;
}

bool repository_unload(repository *self, const char *name, const request_limits *limits, failure *why) {
  pthread_mutex_lock(&self->control_lock);
  entry *model = find_controlled(self, name, false, why);
  if (model) {
    pthread_mutex_lock(&self->lock);
    replace(self, model, NULL);
    for (deployment *each = model->retired; each; each = each->older) each->is_unloaded = true;
    pthread_mutex_unlock(&self->lock);
    log_line("unloaded \"%s\"", model->name);
  }
  pthread_mutex_unlock(&self->control_lock);
  failure cause;
  return model && (wait_until_freed(self, model, limits, &cause) ||
                   fail(why, cause.kind, "\"%s\" is unloaded, but its last requests still hold its memory",
                        model->name));
}

void repository_reload(repository *self) {
  pthread_mutex_lock(&self->control_lock);
  for (size_t i = 0; i < self->count; i++) {
    failure logged;
    if (self->entries[i].current) (void)load(self, &self->entries[i], &logged);
  }
  pthread_mutex_unlock(&self->control_lock);
}

void repository_flush(repository *self) {
  pthread_mutex_lock(&self->lock);
  self->is_flushed = true;
  for (size_t i = 0; i < self->count; i++) {
    if (self->entries[i].current) deployment_flush(self->entries[i].current);
  }
  pthread_mutex_unlock(&self->lock);
}

void repository_visit(repository *self, model_visitor *visit, void *user) {
  pthread_mutex_lock(&self->lock);
  for (size_t i = 0; i < self->count; i++) visit(user, self->entries[i].name, self->entries[i].current);
  pthread_mutex_unlock(&self->lock);
}
