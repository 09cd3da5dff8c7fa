#include "thunks/host/queue.h"

#include <stdio.h>
#include <stdlib.h>
#include <xrt.h>

#include "runtime/base/options.h"

enum { FULL_BYTES = 256 << 20 };

struct xrt_queue {
  int64_t channel;
  bool is_inbound;
  char name[48];
  xrt_queue *next;

  pthread_mutex_t lock;
  pthread_cond_t changed;
  xrt_item *first, **end;
  size_t bytes;
};

static xrt_status create_list(xrt_scope *scope, void **out_head, xrt_error *error) {
  *out_head = XRT_NEW(&scope->arena, xrt_queue *, 1);
  return *out_head ? XRT_OK : xrt_fail_memory(error);
}

static xrt_queue *find(const xrt_scope *scope, int64_t channel, bool is_inbound) {
  xrt_queue **head = xrt_scope_find(scope, create_list);
  xrt_queue *queue = head ? *head : NULL;
  while (queue && (queue->channel != channel || queue->is_inbound != is_inbound)) queue = queue->next;
  return queue;
}

static void destroy(xrt_scope *scope, void *object) {
  xrt_queue *queue = object;
  for (xrt_item *item = queue->first, *next; item; item = next) {
    next = item->next;
    free(item);
  }
  pthread_cond_destroy(&queue->changed);
  pthread_mutex_destroy(&queue->lock);
}

xrt_status xrt_queue_open(xrt_preparer *preparer, int64_t channel, bool is_inbound, xrt_queue **out_queue) {
  xrt_scope *scope = preparer->scope;
  *out_queue = find(scope, channel, is_inbound);
  if (*out_queue) return XRT_OK;
  void *list;
  XRT_TRY(xrt_scope_share(scope, create_list, &list, preparer->error));
  xrt_queue **head = list, *queue = XRT_NEW(&scope->arena, xrt_queue, 1);
  if (!queue) return xrt_fail_memory(preparer->error);
  *queue = (xrt_queue){channel, is_inbound, "", *head, PTHREAD_MUTEX_INITIALIZER, .end = &queue->first};
  pthread_cond_init(&queue->changed, NULL);
  if (channel == XRT_CHANNEL_FEED) {
    (void)snprintf(queue->name, sizeof queue->name, "the %s", is_inbound ? "infeed" : "outfeed");
  } else {
    (void)snprintf(queue->name, sizeof queue->name, "channel %lld", (long long)channel);
  }
  *out_queue = *head = queue;
  return xrt_scope_defer(scope, destroy, queue, preparer->error);
}

xrt_status xrt_item_create(size_t size, xrt_item **out_item, xrt_error *error) {
  *out_item = size < SIZE_MAX / 2 ? malloc(sizeof **out_item + size) : NULL;
  if (!*out_item) return xrt_fail_memory(error);
  **out_item = (xrt_item){.size = size};
  return XRT_OK;
}

xrt_status xrt_queue_put(xrt_queue *queue, xrt_item *item, xrt_deadline deadline, xrt_error *error) {
  pthread_mutex_lock(&queue->lock);
  while (queue->bytes >= FULL_BYTES && xrt_condition_wait(&queue->changed, &queue->lock, deadline)) continue;
  bool has_room = queue->bytes < FULL_BYTES;
  if (has_room) {
    *queue->end = item;
    queue->end = &item->next;
    queue->bytes += sizeof *item + item->size;
    pthread_cond_broadcast(&queue->changed);
  }
  pthread_mutex_unlock(&queue->lock);
  if (has_room) return XRT_OK;
  free(item);
  return xrt_fail(
      error, XRT_TIMEOUT, "%s was still full at the deadline; %s", queue->name,
      queue->is_inbound ? "execute the program, which empties it" : "empty it with xrt_context_pop");
}

xrt_status xrt_queue_take(xrt_queue *queue, size_t capacity, xrt_deadline deadline, xrt_item **out_item,
                          size_t *out_size, xrt_error *error) {
  pthread_mutex_lock(&queue->lock);
  while (!queue->first && xrt_condition_wait(&queue->changed, &queue->lock, deadline)) continue;
  xrt_item *item = *out_item = queue->first;
  *out_size = item ? item->size : 0;
  if (item && item->size <= capacity) {
    queue->first = item->next;
    if (!queue->first) queue->end = &queue->first;
    queue->bytes -= sizeof *item + item->size;
    pthread_cond_broadcast(&queue->changed);
  }
  pthread_mutex_unlock(&queue->lock);
  if (!item) {
    return xrt_fail(
        error, XRT_TIMEOUT, "%s was still empty at the deadline; %s", queue->name,
        queue->is_inbound ? "fill it with xrt_context_push" : "execute the program, which fills it");
  }
  if (*out_size <= capacity) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "the next item of %s has %zu bytes, and there is room for %zu",
                  queue->name, *out_size, capacity);
}

static xrt_status find_for_caller(xrt_context *context, int64_t channel, bool is_inbound,
                                  xrt_queue **out_queue, xrt_error *error) {
  XRT_TRY(xrt_check_not_forked(error));
  *out_queue = find(xrt_context_scope(context), channel, is_inbound);
  if (*out_queue) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT,
                  "the program %s nothing on channel %lld; `xrt inspect` shows its channels",
                  is_inbound ? "receives" : "sends", (long long)channel);
}

xrt_status xrt_context_push(xrt_context *context, int64_t channel, const void *data, size_t size,
                            int64_t timeout_ms, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(context, error);
  if (size) XRT_REQUIRE(data, error);
  xrt_queue *queue;
  xrt_item *item;
  XRT_TRY(find_for_caller(context, channel, true, &queue, error));
  XRT_TRY(xrt_item_create(size, &item, error));
  if (size) memcpy(item->data, data, size);
  return xrt_queue_put(queue, item, xrt_deadline_after(timeout_ms), error);
}

xrt_status xrt_context_pop(xrt_context *context, int64_t channel, void *data, size_t capacity,
                           size_t *out_size, int64_t timeout_ms, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(context, error);
  if (capacity) XRT_REQUIRE(data, error);
  xrt_queue *queue;
  xrt_item *item;
  size_t size;
  XRT_TRY(find_for_caller(context, channel, false, &queue, error));
  XRT_TRY(xrt_queue_take(queue, capacity, xrt_deadline_after(timeout_ms), &item, out_size ? out_size : &size,
                         error));
  if (item->size) memcpy(data, item->data, item->size);
  free(item);
  return XRT_OK;
}
