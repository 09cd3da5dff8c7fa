/* A context's queues between the program and the application. */
#pragma once

#include "runtime/base/clock.h"
#include "runtime/thunk/loader.h"

typedef struct xrt_item {
  struct xrt_item *next;
  size_t size;
  uint8_t data[];
} xrt_item;

typedef struct xrt_queue xrt_queue;

/* The context's one queue for this channel and direction. */
xrt_status xrt_queue_open(xrt_preparer *preparer, int64_t channel, bool is_inbound, xrt_queue **out_queue);

/* An item comes from xrt_item_create and goes to free. */
xrt_status xrt_item_create(size_t size, xrt_item **out_item, xrt_error *error);
/* Takes the item over, also when it fails. */
xrt_status xrt_queue_put(xrt_queue *queue, xrt_item *item, xrt_deadline deadline, xrt_error *error);
/* Leaves an item that is too large where it is, and only gives its size. */
xrt_status xrt_queue_take(xrt_queue *queue, size_t capacity, xrt_deadline deadline, xrt_item **out_item,
                          size_t *out_size, xrt_error *error);
