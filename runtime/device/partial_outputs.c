#include "runtime/device/partial_outputs.h"

#include <stdlib.h>

typedef struct xrt_partial_output {
  const xrt_output_source *source;
  uint64_t request;
  xrt_buffer buffer;
  xrt_error cause;
  struct xrt_partial_output *_Atomic next;
} entry;

static void remove_entry(entry *_Atomic *link) {
  entry *removed = *link;
  *link = removed->next;
  free(removed);
}

static bool overlap(xrt_buffer a, xrt_buffer b) {
  uintptr_t a_begin = (uintptr_t)a.data, b_begin = (uintptr_t)b.data;
  return a.size && b.size && a_begin < b_begin + b.size && b_begin < a_begin + a.size;
}

/* Removes the entries that overlap the bytes, and gives the cause of one, if there is any. */
static bool take_overlapping(xrt_partial_outputs *outputs, xrt_buffer bytes, xrt_error *out_cause) {
  bool has_found = false;
  for (entry *_Atomic *link = &outputs->first; *link;) {
    if (!overlap((*link)->buffer, bytes)) {
      link = &(*link)->next;
      continue;
    }
    if (out_cause) *out_cause = (*link)->cause;
    has_found = true;
    remove_entry(link);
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

bool xrt_partial_outputs_add(xrt_partial_outputs *outputs, const xrt_output_source *source, uint64_t request,
                             xrt_buffer buffer, const xrt_error *cause) {
  entry *added = malloc(sizeof *added);
  if (!added) return false;
  take_overlapping(outputs, buffer, NULL);
  *added = (entry){
      .source = source, .request = request, .buffer = buffer, .cause = *cause, .next = outputs->first};
  outputs->first = added;
  return true;
}

void xrt_partial_outputs_dismiss(xrt_partial_outputs *outputs, const xrt_output_source *source,
                                 uint64_t request) {
  for (entry *_Atomic *link = &outputs->first; *link;) {
    if ((*link)->source == source && (*link)->request >= request) {
      remove_entry(link);
    } else {
      link = &(*link)->next;
    }
  }
}

static bool collect_and_take(xrt_partial_outputs *outputs, xrt_buffer bytes, xrt_error *out_cause) {
  pthread_mutex_lock(&outputs->lock);
  for (const xrt_output_source *source = outputs->sources; source; source = source->next)
    source->collect(source->object);
  bool has_found = take_overlapping(outputs, bytes, out_cause);
  pthread_mutex_unlock(&outputs->lock);
  return has_found;
}

xrt_status xrt_partial_outputs_check(xrt_partial_outputs *outputs, xrt_buffer bytes, xrt_error *error) {
  if (!collect_and_take(outputs, bytes, error)) return XRT_OK;
  xrt_error_prefix(error, "the buffer is an output of a request that did not finish");
  return error->status;
}

void xrt_partial_outputs_forget(xrt_partial_outputs *outputs, xrt_buffer bytes) {
  collect_and_take(outputs, bytes, NULL);
}
