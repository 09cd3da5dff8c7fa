/* The models that are served, by name. Any thread may use it. */
#pragma once

#include "serving/deployment.h"

typedef struct repository repository;

/* It borrows the options. Destroy it even after a failure, and only when no request is left. */
bool repository_create(const serving_options *options, repository **out_repository, failure *why);
void repository_destroy(repository *self);

/* Adds a model, unloaded, and borrows its path. A NULL name means the path's last part. */
bool repository_add(repository *self, const char *given_name, const char *path, failure *why);
/* Call it once, after adding the models and before any other thread uses the repository. */
bool repository_load_all(repository *self, failure *why);

/* The model of a name such as MODEL or MODEL:FUNCTION. It stays loaded until it is released, whatever
 * replaces it. NULL on failure. */
deployment *repository_acquire(repository *self, const char *name, failure *why);
/* The load of the same model that holds this sequence, if that is not `current`; otherwise NULL. A sequence
 * ends on the load on which it started. */
deployment *repository_acquire_owner(repository *self, const deployment *current, const char *sequence);
/* Ends any sequence of this id on older loads, once it has been started again on `owner`. */
void repository_claim_sequence(repository *self, const deployment *owner, const char *sequence);
void repository_release(repository *self, deployment *used);

/* These take the name of a model or of one of its functions. If loading fails, the previous load stays.
 * Otherwise that one finishes its requests and sequences, and is then freed. */
bool repository_load(repository *self, const char *name, failure *why);
/* Ends the model's sequences, and returns once its requests have finished and it is freed. */
bool repository_unload(repository *self, const char *name, const request_limits *limits, failure *why);
/* Loads again each model that is loaded. */
void repository_reload(repository *self);

/* From now on, no request waits for a fuller batch. */
void repository_flush(repository *self);

/* Is told of each model, with NULL for one that is unloaded. It runs under the repository's lock. */
typedef void model_visitor(void *user, const char *name, const deployment *loaded);
void repository_visit(repository *self, model_visitor *visit, void *user);
