/* Programs that exchange data with the host. The rules at the top of xrt.h hold here too. */
#ifndef XRT_HOST_H
#define XRT_HOST_H

#include <xrt_calls.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The host: computations, queues and channels. ---- */

/* Runs the host computation (jax.experimental.compute_on) of this name, which `xrt inspect` shows, in place
 * of xrt's evaluator. NULL covers those that have no entry of their own. The call's index is the thunk's
 * number. */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_computation(xrt_registry *registry, const char *name,
                                                            xrt_callback *callback, void *user,
                                                            xrt_error *error);

/* The channel of a program's infeed and outfeed. Host sends and receives have their own numbers. */
#define XRT_CHANNEL_FEED (-1)

/* A context has a queue in each direction for each channel. An item is the bytes of one of the thunk's
 * buffers. Any thread may use the queues, also while xrt_execute runs; it waits on them for the context's
 * timeout_ms. A queue takes no more items while it holds 256 MiB. */
XRT_API XRT_CHECKED xrt_status xrt_context_push(xrt_context *context, int64_t channel, const void *data,
                                                size_t size, int64_t timeout_ms, xrt_error *error);
/* An item that is larger than `capacity` stays in the queue. `out_size` may be NULL, and is set even then. */
XRT_API XRT_CHECKED xrt_status xrt_context_pop(xrt_context *context, int64_t channel, void *data,
                                               size_t capacity, size_t *out_size, int64_t timeout_ms,
                                               xrt_error *error);

#ifdef __cplusplus
}
#endif

#endif
