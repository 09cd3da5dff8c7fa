/* The models of the command line, by name. Any thread may use it. */
#pragma once

#include "deployment.h"

typedef struct repository repository;

/* Loads every model. Destroy it even after a failure, and only when no request is left. */
bool repository_create(const platform *on, repository **out_repository, failure *why);
void repository_destroy(repository *self);

/* The endpoint stays loaded until it is released, whatever replaces it. NULL on failure. */
endpoint *repository_acquire(repository *self, const char *name, failure *why);
void repository_release(repository *self, endpoint *used);

/* These take the name of a model or of one of its functions, and return once the previous load has finished
 * its requests and is freed. If loading fails, the previous one stays. */
bool repository_load(repository *self, const char *name, failure *why);
bool repository_unload(repository *self, const char *name, failure *why);
/* Loads again each model that is loaded. */
void repository_reload(repository *self);

/* See batcher_flush. */
void repository_hurry(repository *self);

/* The protocol's repository index. */
json_t *repository_index(repository *self, bool only_ready);
