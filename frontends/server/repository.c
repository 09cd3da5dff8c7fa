#include "repository.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
  char *name;
  const char *path;
  deployment *current; /* NULL while unloaded. Changing it takes both locks. */
} entry;

struct repository {
  const platform *platform;
  pthread_mutex_t control_lock; /* One load at a time, so that at most one model is in memory twice. */
  pthread_mutex_t lock;
  pthread_cond_t released;
  bool is_hurried;
  size_t count;
  entry entries[];
};

static entry *find_entry(repository *self, const char *name, failure *why) {
  size_t length = strcspn(name, ":");
  for (entry *each = self->entries; each < self->entries + self->count; each++) {
    if (strncmp(each->name, name, length) == 0 && !each->name[length]) return each;
  }
  fail(why, HTTP_NOT_FOUND, "there is no model \"%.200s\"; /v2/repository/index lists them", name);
  return NULL;
}

/* Called with the control lock. */
static void replace(repository *self, entry *model, deployment *next) {
  pthread_mutex_lock(&self->lock);
  deployment *previous = model->current;
  model->current = next;
  if (next && self->is_hurried) deployment_hurry(next);
  if (previous) deployment_hurry(previous);
  while (previous && previous->users) pthread_cond_wait(&self->released, &self->lock);
  pthread_mutex_unlock(&self->lock);
  deployment_destroy(previous);
}

/* Called with the control lock. */
static bool load(repository *self, entry *model, failure *why) {
  failure cause;
  deployment *next = deployment_create(self->platform, model->name, model->path, &cause);
  if (!next) {
    totals.failed_loads++;
    fail(why, cause.code, "cannot load \"%s\"%s: %s", model->name,
         model->current ? ", which keeps running as it was" : "", cause.message);
    if (model->current) log_line("%s", why->message);
    return false;
  }
  replace(self, model, next);
  totals.loads++;
  for (size_t i = 0; i < next->endpoint_count; i++) {
    log_line("loaded \"%s\" from %s", next->endpoints[i].function.signature.name, model->path);
  }
  return true;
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

static bool add_entry(repository *self, const char *word, failure *why) {
  size_t name_length = strcspn(word, "=/");
  bool is_named = word[name_length] == '=';
  char *name = is_named ? strndup(word, name_length) : name_of_path(word);
  if (!name) return fail_for_memory(why);
  bool is_taken = find_entry(self, name, why) != NULL;
  self->entries[self->count++] = (entry){name, is_named ? word + name_length + 1 : word};
  if (!name[strspn(name, ".")] || strchr(name, ':') || is_taken) {
    return fail(why, HTTP_BAD_REQUEST, "\"%s\" is %s; choose another with NAME=PATH", name,
                is_taken ? "the name of two models" : "no name for a model");
  }
  return true;
}

bool repository_create(const platform *on, repository **out_repository, failure *why) {
  const word_list *models = &on->options->models;
  repository *self = *out_repository = calloc(1, sizeof *self + models->count * sizeof *self->entries);
  if (!self) return fail_for_memory(why);
  *self = (repository){on, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
  for (size_t i = 0; i < models->count; i++) {
    if (!add_entry(self, models->words[i], why)) return false;
  }
  for (size_t i = 0; i < self->count; i++) {
    if (!repository_load(self, self->entries[i].name, why)) return false;
  }
  return true;
}

void repository_destroy(repository *self) {
  if (!self) return;
  for (size_t i = 0; i < self->count; i++) {
    deployment_destroy(self->entries[i].current);
    free(self->entries[i].name);
  }
  free(self);
}

static endpoint *find_endpoint(const entry *model, const char *name, failure *why) {
  deployment *current = model->current;
  if (!current) {
    fail(why, HTTP_UNAVAILABLE, "the model \"%s\" is unloaded", model->name);
    return NULL;
  }
  const char *colon = strchr(name, ':');
  if (!colon && current->endpoint_count == 1) return current->endpoints;
  for (size_t i = 0; colon && i < current->endpoint_count; i++) {
    if (strcmp(current->endpoints[i].function.source->name, colon + 1) == 0) return &current->endpoints[i];
  }
  fail(why, HTTP_NOT_FOUND, "\"%.200s\" is not a function, as \"%s\" is; /v2/repository/index lists them",
       name, current->endpoints[0].function.signature.name);
  return NULL;
}

endpoint *repository_acquire(repository *self, const char *name, failure *why) {
  const entry *model = find_entry(self, name, why);
  if (!model) return NULL;
  pthread_mutex_lock(&self->lock);
  endpoint *found = find_endpoint(model, name, why);
  if (found) found->owner->users++;
  pthread_mutex_unlock(&self->lock);
  return found;
}

void repository_release(repository *self, endpoint *used) {
  pthread_mutex_lock(&self->lock);
  if (--used->owner->users == 0) pthread_cond_signal(&self->released);
  pthread_mutex_unlock(&self->lock);
}

bool repository_load(repository *self, const char *name, failure *why) {
  entry *model = find_entry(self, name, why);
  if (!model) return false;
  pthread_mutex_lock(&self->control_lock);
  bool is_loaded = load(self, model, why);
  pthread_mutex_unlock(&self->control_lock);
  return is_loaded;
}

bool repository_unload(repository *self, const char *name, failure *why) {
  entry *model = find_entry(self, name, why);
  if (!model) return false;
  pthread_mutex_lock(&self->control_lock);
  replace(self, model, NULL);
  pthread_mutex_unlock(&self->control_lock);
  log_line("unloaded \"%s\"", model->name);
  return true;
}

void repository_reload(repository *self) {
  pthread_mutex_lock(&self->control_lock);
  for (entry *each = self->entries; each < self->entries + self->count; each++) {
    failure logged;
    if (each->current) (void)load(self, each, &logged);
  }
  pthread_mutex_unlock(&self->control_lock);
}

void repository_hurry(repository *self) {
  pthread_mutex_lock(&self->lock);
  self->is_hurried = true;
  for (size_t i = 0; i < self->count; i++) {
    if (self->entries[i].current) deployment_hurry(self->entries[i].current);
  }
  pthread_mutex_unlock(&self->lock);
}

/* A reason makes it unavailable. */
static bool add_to_index(json_t *index, const char *name, const char *reason, bool only_ready) {
  if (reason && only_ready) return true;
  return json_array_append_new(
             index, json_pack("{ss ss ss ss}", "name", name, "version", MODEL_VERSION, "state",
                              reason ? "UNAVAILABLE" : "READY", "reason", reason ? reason : "")) == 0;
}

json_t *repository_index(repository *self, bool only_ready) {
  failure lost;
  const char *reason = check_device(&lost) ? NULL : lost.message;
  json_t *index = json_array();
  bool is_whole = true;
  pthread_mutex_lock(&self->lock);
  for (const entry *each = self->entries; each < self->entries + self->count; each++) {
    if (!each->current) is_whole &= add_to_index(index, each->name, "unloaded", only_ready);
    for (size_t i = 0; each->current && i < each->current->endpoint_count; i++) {
      is_whole &=
          add_to_index(index, each->current->endpoints[i].function.signature.name, reason, only_ready);
    }
  }
  pthread_mutex_unlock(&self->lock);
  if (is_whole) return index;
  json_decref(index);
  return NULL;
}
