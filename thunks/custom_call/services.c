#include "thunks/custom_call/services.h"

#include <stdlib.h>

#include "runtime/registry/registry.h"

/* ---- Errors ---- */

struct xrt_ffi_error {
  int code;
  const char *message;
};

/* Stands in for an error that cannot be allocated, since returning NULL would mean success. */
static const xrt_ffi_error no_memory = {XRT_FFI_RESOURCE_EXHAUSTED, "out of host memory"};

static xrt_ffi_error *fail(int code, const char *message) {
  size_t size = strlen(message) + 1;
  xrt_ffi_error *error = malloc(sizeof *error + size);
  if (!error) return (xrt_ffi_error *)&no_memory;
  *error = (xrt_ffi_error){code, memcpy(error + 1, message, size)};
  return error;
}

static void free_error(xrt_ffi_error *error) {
  if (error != &no_memory) free(error);
}

static xrt_ffi_error *create_error(xrt_ffi_new_error *request) {
  return fail(request->code, request->message ? request->message : "");
}

static void read_error(xrt_ffi_error_request *request) {
  request->message = request->error->message;
  if (request->head.size >= XRT_FFI_SIZE(xrt_ffi_error_request, code)) request->code = request->error->code;
}

static void destroy_error(xrt_ffi_error_request *request) {
  free_error(request->error);
}

/* ---- Futures ---- */

/* Held by the caller of the handler and by whoever completes it. */
struct xrt_ffi_future {
  xrt_references references;
  atomic_bool is_complete;
  xrt_ffi_error *error;
};

static void release_future(xrt_ffi_future *future) {
  if (!xrt_release(&future->references)) return;
  free_error(future->error);
  free(future);
}

static xrt_ffi_error *create_future(xrt_ffi_future_request *request) {
  request->future = calloc(1, sizeof *request->future);
  if (!request->future) return (xrt_ffi_error *)&no_memory;
  xrt_retain(&request->future->references);
  return NULL;
}

static xrt_ffi_error *fulfil_future(xrt_ffi_future_request *request) {
  atomic_store(&request->future->is_complete, true);
  release_future(request->future);
  return NULL;
}

static xrt_ffi_error *fail_future(xrt_ffi_future_request *request) {
  request->future->error = request->error;
  return fulfil_future(request);
}

static xrt_ffi_error *await_future(xrt_ffi_future *future, xrt_deadline deadline) {
  int64_t start = xrt_clock_nanoseconds();
  while (!atomic_load(&future->is_complete) && !xrt_deadline_has_passed(deadline)) xrt_clock_pause(start);
  xrt_ffi_error *error;
  if (atomic_load(&future->is_complete)) {
    error = future->error;
    future->error = NULL;
  } else {
    error = fail(XRT_FFI_DEADLINE_EXCEEDED, "its future was not complete within the context's timeout");
  }
  release_future(future);
  return error;
}

/* ---- State ---- */

static xrt_ffi_state *locate_state(xrt_ffi_state_request *request, xrt_ffi_typed_object **out_object) {
  bool has_stage = request->head.size >= XRT_FFI_SIZE(xrt_ffi_state_request, state);
  xrt_ffi_stage stage = has_stage ? request->stage : XRT_FFI_INSTANTIATE;
  *out_object = has_stage ? &request->state : &request->instance;
  return (unsigned)stage < XRT_FFI_EXECUTE ? &request->context->states[stage] : NULL;
}

static xrt_ffi_error *set_state(xrt_ffi_state_request *request) {
  xrt_ffi_typed_object *given;
  xrt_ffi_state *state = locate_state(request, &given);
  if (!state || state - request->context->states != request->context->stage || state->type) {
    return fail(XRT_FFI_FAILED_PRECONDITION, "a stage can set only its own state, and only once");
  }
  /* Under JAX, Python registers the type. Here it may be unregistered, and then gets its id now. */
  *state = (xrt_ffi_state){xrt_state_type_identify(given->type_id), given->object};
  return NULL;
}

static xrt_ffi_error *get_state(xrt_ffi_state_request *request) {
  xrt_ffi_typed_object *wanted;
  const xrt_ffi_state *state = locate_state(request, &wanted);
  if (!state || !state->type) {
    return fail(XRT_FFI_NOT_FOUND,
                "there is no state; register the stage that makes it, such as instantiate");
  }
  if (state->type != *wanted->type_id) return fail(XRT_FFI_INVALID_ARGUMENT, "the state has another type");
  wanted->object = state->object;
  return NULL;
}

/* ---- The device ---- */

static xrt_ffi_error *get_stream(xrt_ffi_query *query) {
  if (query->context->stage < XRT_FFI_INITIALIZE) {
    return fail(XRT_FFI_FAILED_PRECONDITION, "there is no stream before the initialize stage");
  }
  query->stream = query->context->stream;
  return NULL;
}

static xrt_ffi_error *allocate(xrt_ffi_allocation *request) {
  const xrt_ffi_context *context = request->context;
  if (!context->pool) return fail(XRT_FFI_FAILED_PRECONDITION, "there is no device memory at this stage");
  if (!request->alignment || XRT_POOL_ALIGNMENT % request->alignment) {
    return fail(XRT_FFI_INVALID_ARGUMENT, "the alignment must be a power of two, up to 256");
  }
  xrt_error error;
  xrt_status status =
      xrt_memory_pool_allocate(context->pool, context->stream_index, request->size, &request->data, &error);
  return status == XRT_OK ? NULL : fail(XRT_FFI_RESOURCE_EXHAUSTED, error.message);
}

static xrt_ffi_error *deallocate(xrt_ffi_deallocation *request) {
  xrt_memory_pool *pool = request->context->pool;
  if (pool && xrt_memory_pool_release(pool, request->data)) return NULL;
  return fail(XRT_FFI_INVALID_ARGUMENT, "this context did not allocate that memory");
}

static xrt_ffi_error *get_device_ordinal(xrt_ffi_query *query) {
  query->device_ordinal = query->context->device_ordinal;
  return NULL;
}

static xrt_ffi_error *get_run_id(xrt_ffi_query *query) {
  query->run_id = query->context->run_id;
  return NULL;
}

/* ---- Services that xrt does not offer ---- */

static xrt_ffi_error *find_extension(xrt_ffi_extension_query *query) {
  query->extension = NULL;
  return NULL;
}

static xrt_ffi_error *get_options(xrt_ffi_query *query) {
  static const xrt_ffi_attributes none = {.head.size = sizeof none};
  query->options = &none;
  return NULL;
}

static xrt_ffi_error *get_user_data(void *request) {
  return fail(XRT_FFI_NOT_FOUND, "xrt's requests carry no user data; keep it in the handler's state");
}

static xrt_ffi_error *refuse_registration(void *request) {
  return fail(XRT_FFI_UNIMPLEMENTED, "register handlers and types with an xrt_registry, before loading");
}

static xrt_ffi_error *refuse_threads(void *request) {
  return fail(XRT_FFI_UNIMPLEMENTED, "handlers for a GPU have no thread pool");
}

const xrt_ffi_api xrt_ffi_services = {
    .head.size = sizeof(xrt_ffi_api),
    .version = {.head.size = sizeof(xrt_ffi_version), .major = XRT_FFI_MAJOR, .minor = XRT_FFI_MINOR},
    .create_error = create_error,
    .read_error = read_error,
    .destroy_error = destroy_error,
    .register_handler = refuse_registration,
    .get_stream = get_stream,
    .register_type = refuse_registration,
    .get_user_data = get_user_data,
    .set_state = set_state,
    .get_state = get_state,
    .allocate = allocate,
    .deallocate = deallocate,
    .schedule_task = refuse_threads,
    .count_threads = refuse_threads,
    .create_future = create_future,
    .fulfil_future = fulfil_future,
    .fail_future = fail_future,
    .get_run_id = get_run_id,
    .get_device_ordinal = get_device_ordinal,
    .find_extension = find_extension,
    .get_options = get_options,
};

xrt_status xrt_ffi_invoke(xrt_ffi_handler *handler, xrt_ffi_frame *frame, xrt_deadline deadline,
                          const char *target, xrt_error *error) {
  static const char *const doings[] = {" to instantiate", " to prepare", " to initialize", ""};
  frame->future = NULL;
  xrt_ffi_error *failure = handler(frame);
  if (!failure && frame->future) failure = await_future(frame->future, deadline);
  if (!failure) return XRT_OK;
  xrt_status status = failure->code == XRT_FFI_RESOURCE_EXHAUSTED  ? XRT_OUT_OF_MEMORY
                      : failure->code == XRT_FFI_DEADLINE_EXCEEDED ? XRT_TIMEOUT
                                                                   : XRT_ABORTED;
  xrt_error_set(error, status, "%.120s failed%s: %s", target, doings[frame->stage], failure->message);
  error->driver_code = failure->code;
  free_error(failure);
  return status;
}
