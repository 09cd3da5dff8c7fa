/* The --size option. */
#pragma once

#include <argp.h>
#include <xrt.h>

typedef struct {
  const char *names[XRT_MAX_SIZES];
  int64_t values[XRT_MAX_SIZES];
  size_t count;
} size_options;

/* Its input is a zeroed size_options. */
extern const struct argp sizes_argp;

typedef struct {
  int64_t given[XRT_MAX_SIZES];     /* 0 where none was. */
  int64_t sizes[XRT_MAX_SIZES];     /* The variant's, where none was given. */
  const xrt_model_variant *variant; /* The first that has the given sizes, or failing that, room for them. */
} size_choice;

/* The sizes for a call that has no inputs to tell them. `batch_size` is that of --batch, or 0. */
bool sizes_choose(const size_options *options, size_t batch_size, const xrt_model_function *function,
                  size_choice *out_choice);
