/* What the benchmark needs from a runtime. A failure ends the process with a message. */
#ifndef XRT_TESTS_BENCH_CLIENT_H
#define XRT_TESTS_BENCH_CLIENT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  const char *model;
  bool graphs; /* the runtime's default use of graphs, or none */
  size_t buffer_sets;
  char **arguments; /* the client's own, up to a NULL */
} client_options;

/* Loads the model, and fills each set of inputs with zeros. */
void client_open(const client_options *options);

/* One request on one set of buffers, and the wait for it. Donated inputs are updated in place. */
void client_call(size_t index);

/* Zeroed memory. */
void *allocate(size_t count, size_t size);

#endif
