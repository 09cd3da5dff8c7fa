/* What the application does for a program: custom calls, callbacks and queues. */
#ifndef XRT_REGISTRY_H
#define XRT_REGISTRY_H

#include "execute.h"
#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Registries: handlers by name, for xrt_program_options. ---- */

/* Fill a registry from one thread; any number may then load programs with it. A later entry replaces an
 * earlier one of the same name. Functions and `user` pointers must outlive the programs. */
XRT_API XRT_CHECKED xrt_status xrt_registry_create(xrt_registry **out_registry, xrt_error *error);
XRT_API void xrt_registry_destroy(xrt_registry *registry);

/* Any function, cast to this type. */
typedef void (*xrt_function)(void);

typedef enum xrt_convention {
  XRT_CONVENTION_ANY = 0,    /* Whichever the program says. */
  XRT_CONVENTION_TYPED = 1,  /* XLA's typed FFI, as in jax.ffi. */
  XRT_CONVENTION_LEGACY = 2, /* API versions 1 to 3: f(stream, buffers, opaque, length, status). */
} xrt_convention;

typedef struct xrt_target {
  size_t struct_size;
  xrt_function execute;
  xrt_function instantiate, prepare, initialize; /* The typed FFI's optional stages. */
  xrt_convention convention;
  /* It enqueues the same work for the same addresses, so a graph can hold it. A typed handler can also say
   * so itself, with the trait kCmdBufferCompatible. */
  bool is_capturable;
} xrt_target;

/* Handles the custom calls to `name`, even if xrt has that target built in. */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_target(xrt_registry *registry, const char *name,
                                                       const xrt_target *target, xrt_error *error);

/* The same from a shared library, which stays loaded, as "PATH:TARGET=SYMBOL". Any of ",instantiate=SYMBOL",
 * ",prepare=SYMBOL", ",initialize=SYMBOL" and ",capturable" may follow. The target "callback" or
 * "callback.N" binds an xrt_callback instead, as does "callback.NAME". */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_library(xrt_registry *registry, const char *specification,
                                                        xrt_error *error);

/* Registers a typed handler's state type, given its XLA_FFI_TypeId and XLA_FFI_TypeInfo, as
 * jax.ffi.register_ffi_type does. The state of an unregistered type works, but is never deleted. */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_type(xrt_registry *registry, void *type_id,
                                                     const void *type_info, xrt_error *error);

/* For a legacy handler that links no XlaCustomCallStatusSetFailure of its own. No message means success. */
XRT_API void xrt_legacy_status_set(void *status, const char *message, size_t length);

/* A custom call in a program that is being loaded. */
typedef struct xrt_custom_call_info {
  const char *target;
  const void *state; /* What the compiler stored for its handler, if anything. */
  size_t state_size;
  size_t operand_count, result_count;
} xrt_custom_call_info;

/* Told of each custom call that has neither a handler nor a built-in target that can run it. If it returns
 * true the program loads all the same, and fails with XRT_UNSUPPORTED if a request reaches the call. */
typedef bool xrt_inspector(void *user, const xrt_custom_call_info *call);
XRT_API XRT_CHECKED xrt_status xrt_registry_set_inspector(xrt_registry *registry, xrt_inspector *inspector,
                                                          void *user, xrt_error *error);

/* One call of a Python callback. Tokens are left out, and the arrays are aligned and have no names. */
typedef struct xrt_callback_call {
  uint64_t index; /* JAX's number for the callback, which `xrt inspect` shows. */
  size_t argument_count, result_count;
  const xrt_array *arguments;
  const xrt_array *results;
  void *const *result_data; /* Each result's `data`, to be filled in. */
  const char *description;  /* Its entry in model.json, as JSON; NULL if it has none. */
} xrt_callback_call;

/* Runs inside xrt_execute, on its thread. To end the request with XRT_ABORTED, return false, after writing
 * a message to `error` if there is one to give. */
typedef bool xrt_callback(void *user, const xrt_callback_call *call, xrt_error *error);

#define XRT_EVERY_CALLBACK (-1)

/* Stands in for the function behind a jax.debug.print, pure_callback or io_callback. XRT_EVERY_CALLBACK
 * covers those that have no entry of their own. */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_callback(xrt_registry *registry, int64_t index,
                                                         xrt_callback *callback, void *user,
                                                         xrt_error *error);

/* The same by the name that xrt.export gave the function, which is the same in all variants of a model. */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_function(xrt_registry *registry, const char *name,
                                                         xrt_callback *callback, void *user,
                                                         xrt_error *error);

/* Gets the text of each print, inside xrt_execute, and the arguments of Python callbacks that have no results
 * and no entry. If none was set, an exported model's prints go to stderr. NULL silences them. */
typedef void xrt_printer(void *user, const char *line);
XRT_API XRT_CHECKED xrt_status xrt_registry_set_printer(xrt_registry *registry, xrt_printer *printer,
                                                        void *user, xrt_error *error);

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
