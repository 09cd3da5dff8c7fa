#include "frontends/common/choices.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHOICE_COUNT = 3 };

static const char *const backend_names[CHOICE_COUNT] = {
    [XRT_BACKEND_GPU] = "gpu", [XRT_BACKEND_EMULATOR] = "emulator", [XRT_BACKEND_AUTO] = "auto"};
static const char *const mode_names[CHOICE_COUNT] = {
    [XRT_MODE_AUTO] = "auto", [XRT_MODE_GRAPH] = "graph", [XRT_MODE_STREAM] = "stream"};

static xrt_status refuse(const char *wanted, const char *text, xrt_error *error) {
  *error = (xrt_error){.status = XRT_INVALID_ARGUMENT};
  (void)snprintf(error->message, sizeof error->message, "takes %s, not \"%.200s\"", wanted, text);
  return error->status;
}

static int find(const char *const names[CHOICE_COUNT], const char *text) {
  for (int i = 0; i < CHOICE_COUNT; i++) {
    if (strcmp(names[i], text) == 0) return i;
  }
  return -1;
}

xrt_status common_parse_backend(const char *text, xrt_backend *out_backend, xrt_error *error) {
  int found = find(backend_names, text);
  if (found < 0) return refuse("gpu, emulator or auto", text, error);
  *out_backend = (xrt_backend)found;
  return XRT_OK;
}

xrt_status common_parse_mode(const char *text, xrt_mode *out_mode, xrt_error *error) {
  int found = find(mode_names, text);
  if (found < 0) return refuse("auto, graph or stream", text, error);
  *out_mode = (xrt_mode)found;
  return XRT_OK;
}

xrt_status common_parse_gpus(const char *text, int32_t out_ordinals[COMMON_MAX_GPUS], size_t *out_count,
                             xrt_error *error) {
  const char *rest = text;
  for (size_t count = 0; count < COMMON_MAX_GPUS && isdigit((unsigned char)*rest);) {
    char *end;
    unsigned long ordinal = strtoul(rest, &end, 10);
    if (ordinal > INT32_MAX || (*end && *end != ',')) break;
    out_ordinals[count++] = (int32_t)ordinal;
    if (!*end) {
      *out_count = count;
      return XRT_OK;
    }
    rest = end + 1;
  }
  return refuse("up to 1024 whole numbers with commas between them", text, error);
}

const char *common_backend_name(xrt_backend backend) {
  return backend_names[backend];
}

const char *common_mode_name(xrt_mode mode) {
  return mode_names[mode];
}
