/* Custom calls through XLA's typed FFI. A handler is instantiated once for an executable, prepared and
 * initialized once for a request, and executed each time that the program reaches it. */
#include "runtime/thunk/loader.h"
#include "thunks/custom_call/handler.h"
#include "thunks/custom_call/services.h"

enum { LOAD_TIMEOUT_MS = 60000 };

typedef struct {
  const xrt_custom_call *call;
  xrt_ffi_handler *stages[XRT_FFI_STAGE_COUNT];
  const xrt_state_type *types;
  size_t type_count;
} typed_thunk;

/* An executable has one for the instantiate stage, and each context one for the others. */
typedef struct {
  const typed_thunk *typed;
  xrt_ffi_frame frame;
  xrt_ffi_context context;
  xrt_ffi_buffer *buffers;
  bool is_initialized; /* For the request in the context. */
} call_site;

static xrt_ffi_frame empty_frame(xrt_ffi_stage stage) {
  return (xrt_ffi_frame){.head.size = XRT_FFI_SIZE(xrt_ffi_frame, attributes),
                         .api = &xrt_ffi_services,
                         .stage = stage,
                         .arguments.head.size = sizeof(xrt_ffi_buffers),
                         .results.head.size = sizeof(xrt_ffi_buffers),
                         .attributes.head.size = sizeof(xrt_ffi_attributes)};
}

static xrt_status create_site(xrt_scope *scope, const typed_thunk *typed, call_site *site, xrt_error *error) {
  const xrt_custom_call *call = typed->call;
  size_t count = call->operand_count + call->result_count;
  xrt_ffi_buffer **pointers = XRT_NEW(&scope->arena, xrt_ffi_buffer *, count);
  int *kinds = XRT_NEW(&scope->arena, int, count);
  site->buffers = XRT_NEW(&scope->arena, xrt_ffi_buffer, count);
  if (!pointers || !kinds || !site->buffers) return xrt_fail_memory(error);
  for (size_t i = 0; i < count; i++) {
    const xrt_shape *shape = &call->operands[i].shape;
    site->buffers[i] = (xrt_ffi_buffer){.head.size = sizeof(xrt_ffi_buffer),
                                        .type = shape->type,
                                        .rank = (int64_t)shape->rank,
                                        .dimensions = shape->dimensions};
    pointers[i] = &site->buffers[i];
    kinds[i] = XRT_FFI_BUFFER;
  }
  site->typed = typed;
  site->context.device_ordinal = scope->device->info.ordinal;
  xrt_ffi_frame *frame = &site->frame;
  *frame = empty_frame(XRT_FFI_INSTANTIATE);
  frame->context = &site->context;
  frame->attributes = call->attributes;
  frame->arguments = (xrt_ffi_buffers){frame->arguments.head, (int64_t)call->operand_count, kinds, pointers};
  frame->results = (xrt_ffi_buffers){frame->results.head, (int64_t)call->result_count, kinds,
                                     pointers + call->operand_count};
  return XRT_OK;
}

static xrt_status run_stage(call_site *site, xrt_ffi_stage stage, xrt_deadline deadline, xrt_error *error) {
  xrt_ffi_handler *handler = site->typed->stages[stage];
  if (!handler) return XRT_OK;
  site->frame.stage = site->context.stage = stage;
  return xrt_ffi_invoke(handler, &site->frame, deadline, site->typed->call->target, error);
}

static void drop_state(call_site *site, xrt_ffi_stage stage) {
  xrt_ffi_state state = site->context.states[stage];
  site->context.states[stage] = (xrt_ffi_state){0};
  for (size_t i = site->typed->type_count; i--;) {
    const xrt_state_type *type = &site->typed->types[i];
    if (type->id != state.type) continue;
    if (type->destroy) type->destroy(state.object);
    return;
  }
}

static void drop_instance_state(xrt_scope *scope, void *site) {
  drop_state(site, XRT_FFI_INSTANTIATE);
}

static void drop_request_state(xrt_scope *scope, void *site) {
  drop_state(site, XRT_FFI_INITIALIZE);
  drop_state(site, XRT_FFI_PREPARE);
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  XRT_THUNK_STATE(loader, out_state, call_site, site);
  XRT_TRY(create_site(loader->scope, thunk->data, site, loader->error));
  XRT_TRY(xrt_scope_defer(loader->scope, drop_instance_state, site, loader->error));
  return run_stage(site, XRT_FFI_INSTANTIATE, xrt_deadline_after(LOAD_TIMEOUT_MS), loader->error);
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const call_site *instance = loaded;
  XRT_THUNK_STATE(preparer, out_state, call_site, site);
  XRT_TRY(create_site(preparer->scope, thunk->data, site, preparer->error));
  site->context.states[XRT_FFI_INSTANTIATE] = instance->context.states[XRT_FFI_INSTANTIATE];
  XRT_TRY(xrt_memory_pool_share(preparer->scope, &site->context.pool, preparer->error));
  return xrt_scope_defer(preparer->scope, drop_request_state, site, preparer->error);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  call_site *site = xrt_prepared(run, thunk);
  const xrt_custom_call *call = site->typed->call;
  for (size_t i = 0; i < call->operand_count + call->result_count; i++) {
    site->buffers[i].data = xrt_call_pointer(run, &call->operands[i]);
  }
  site->context.stream = run->stream;
  site->context.stream_index = run->stream_index;
  xrt_deadline deadline = xrt_run_deadline(run);
  if (!site->is_initialized || site->context.run_id != (int64_t)run->request) {
    site->is_initialized = false;
    site->context.run_id = (int64_t)run->request;
    drop_request_state(NULL, site);
    XRT_TRY(run_stage(site, XRT_FFI_PREPARE, deadline, run->error));
    XRT_TRY(run_stage(site, XRT_FFI_INITIALIZE, deadline, run->error));
    site->is_initialized = true;
  }
  return run_stage(site, XRT_FFI_EXECUTE, deadline, run->error);
}

static xrt_status query_metadata(const typed_thunk *typed, xrt_ffi_metadata *out_metadata, xrt_error *error) {
  *out_metadata = (xrt_ffi_metadata){.size = XRT_FFI_SIZE(xrt_ffi_metadata, traits)};
  xrt_ffi_metadata_query query = {sizeof query, XRT_FFI_METADATA_QUERY, NULL, out_metadata};
  xrt_ffi_context context = {.stage = XRT_FFI_INSTANTIATE};
  xrt_ffi_frame frame = empty_frame(XRT_FFI_EXECUTE);
  frame.head.extensions = &query;
  frame.context = &context;
  return xrt_ffi_invoke(typed->stages[XRT_FFI_EXECUTE], &frame, xrt_deadline_after(LOAD_TIMEOUT_MS),
                        typed->call->target, error);
}

/* The registry need not outlive the program, so its types are copied, once. */
static xrt_status copy_types(xrt_decoder *decoder, typed_thunk *typed) {
  static const char key = 0;
  const xrt_state_type *types = xrt_registry_types(decoder->registry, &typed->type_count);
  if (!typed->type_count) return XRT_OK;
  void *copy;
  XRT_TRY(xrt_decode_share(decoder, &key, typed->type_count * sizeof *types, &copy));
  typed->types = memcpy(copy, types, typed->type_count * sizeof *types);
  return XRT_OK;
}

xrt_status xrt_decode_typed_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                                 const xrt_target *target) {
  static const xrt_thunk_kind kind = {
      .name = XRT_CUSTOM_CALL, .load = load, .prepare = prepare, .enqueue = enqueue};
  thunk->kind = &kind;
  XRT_THUNK_DATA(decoder, thunk, typed_thunk, typed);
  *typed = (typed_thunk){call,
                         {(xrt_ffi_handler *)target->instantiate, (xrt_ffi_handler *)target->prepare,
                          (xrt_ffi_handler *)target->initialize, (xrt_ffi_handler *)target->execute}};
  xrt_ffi_metadata metadata;
  XRT_TRY(query_metadata(typed, &metadata, decoder->error));
  xrt_ffi_version version = metadata.version;
  if (version.major != XRT_FFI_MAJOR || version.minor < XRT_FFI_OLDEST_MINOR ||
      version.minor > XRT_FFI_MINOR) {
    return xrt_decode_missing(
        decoder,
        "version %d.%d of the FFI, for %.120s: build its handler with headers of version "
        "%d.%d to %d.%d",
        version.major, version.minor, call->target, XRT_FFI_MAJOR, XRT_FFI_OLDEST_MINOR, XRT_FFI_MAJOR,
        XRT_FFI_MINOR);
  }
  if (target->prepare || target->initialize) {
    thunk->graph_reason = "calls a handler that prepares or initializes for each request";
  } else if (!target->is_capturable && !(metadata.traits & XRT_FFI_CAPTURABLE)) {
    thunk->graph_reason = XRT_UNCAPTURABLE_HANDLER;
  }
  return copy_types(decoder, typed);
}
