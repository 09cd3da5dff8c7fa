#include "runtime/device/partial_outputs.h"

#include <stdlib.h>

typedef struct xrt_partial_output_entry {
  xrt_partial_output output;
  xrt_error cause;
  struct xrt_partial_output_entry *_Atomic next;
} entry;

typedef bool filter(const xrt_partial_output *output, xrt_partial_output wanted);

static bool overlaps(const xrt_partial_output *output, xrt_partial_output wanted) {
  uintptr_t own = (uintptr_t)output->buffer.data, other = (uintptr_t)wanted.buffer.data;
  return wanted.buffer.size && own < other + wanted.buffer.size && other < own + output->buffer.size;
}

static bool is_on_stream(const xrt_partial_output *output, xrt_partial_output wanted) {
  return output->stream == wanted.stream;
}

static bool is_from_request_on(const xrt_partial_output *output, xrt_partial_output wanted) {
  return output->source == wanted.source && output->request >= wanted.request;
}

/* Removes the entries that match, and gives the cause of one, if there is any. */
static bool take(xrt_partial_outputs *outputs, filter *matches, xrt_partial_output wanted,
                 xrt_error *out_cause) {
  bool has_found = false;
  for (entry *_Atomic *link = &outputs->first; *link;) {
    entry *each = *link;
    if (!matches(&each->output, wanted)) {
      link = &each->next;
      continue;
    }
    if (out_cause) *out_cause = each->cause;
    has_found = true;
    *link = each->next;
    free(each);
  }
  return has_found;
}

void xrt_partial_outputs_attach(xrt_partial_outputs *outputs, xrt_output_source *source) {
  pthread_mutex_lock(&outputs->lock);
  source->next = outputs->sources;
  outputs->sources = source;
  pthread_mutex_unlock(&outputs->lock);
}

void xrt_partial_outputs_detach(xrt_partial_outputs *outputs, xrt_output_source *source) {
  pthread_mutex_lock(&outputs->lock);
  xrt_output_source **link = &outputs->sources;
  while (*link != source) link = &(*link)->next;
  *link = source->next;
  xrt_partial_outputs_dismiss(outputs, source, 0);
  pthread_mutex_unlock(&outputs->lock);
}

bool xrt_partial_outputs_add(xrt_partial_outputs *outputs, xrt_partial_output output,
                             const xrt_error *cause) {
  entry *added = malloc(sizeof *added);
  if (!added) return false;
  take(outputs, overlaps, output, NULL);
  *added = (entry){.output = output, .cause = *cause, .next = outputs->first};
  outputs->first = added;
  return true;
}

void xrt_partial_outputs_dismiss(xrt_partial_outputs *outputs, const xrt_output_source *source,
                                 uint64_t request) {
  take(outputs, is_from_request_on, (xrt_partial_output){.source = source, .request = request}, NULL);
}

static bool collect_and_take(xrt_partial_outputs *outputs, filter *matches, xrt_partial_output wanted,
                             xrt_error *out_cause) {
  pthread_mutex_lock(&outputs->lock);
  for (const xrt_output_source *source = outputs->sources; source; source = source->next)
    source->collect(source->object);
  bool has_found = take(outputs, matches, wanted, out_cause);
  pthread_mutex_unlock(&outputs->lock);
  return has_found;
}

xrt_status xrt_partial_outputs_check(xrt_partial_outputs *outputs, xrt_buffer bytes, xrt_error *error) {
  if (!collect_and_take(outputs, overlaps, (xrt_partial_output){.buffer = bytes}, error)) return XRT_OK;
  xrt_error_prefix(error, "the buffer is an output of a request that did not finish");
  return error->status;
}

xrt_status xrt_partial_outputs_check_stream(xrt_partial_outputs *outputs, xrt_stream stream,
                                            xrt_error *error) {
  if (!collect_and_take(outputs, is_on_stream, (xrt_partial_output){.stream = stream}, error)) return XRT_OK;
  xrt_error_prefix(error, "a request on the stream did not finish");
  return error->status;
}

void xrt_partial_outputs_forget(xrt_partial_outputs *outputs, xrt_buffer bytes) {
  collect_and_take(outputs, overlaps, (xrt_partial_output){.buffer = bytes}, NULL);
}
