/* A custom call names its code: one of the application's handlers, or a target that xrt has built in. */
#include "proto/custom_call.pb.h"
#include "thunks/custom_call/attributes.h"
#include "thunks/custom_call/handler.h"

static const struct {
  const char *name;
  xrt_target_decoder *decode;
} built_in[] = {
#define TARGET(name, decode) {name, xrt_decode_##decode},
#define ALIAS TARGET
#include "thunks/custom_call/targets.def"
    {"mosaic_gpu_v2", xrt_decode_mosaic_call},
};

static const char *remedy_for(const char *target) {
  static const char triton[] = "triton_kernel_call";
  return strncmp(target, triton, strlen(triton)) == 0
             ? "register jax-triton's handler, or write the kernel with Pallas"
             : "register its handler, with --ffi LIBRARY:TARGET=SYMBOL or xrt_registry_add_target";
}

/* Replaces each NullableShapedSliceProto by what it holds. */
static xrt_status unwrap(xrt_decoder *decoder, xrt_pb_list list) {
  for (size_t i = 0; i < list.count; i++) {
    xla_NullableShapedSliceProto proto = {0};
    XRT_TRY(XRT_DECODE(decoder, list.items[i], xla_NullableShapedSliceProto, &proto));
    list.items[i] = proto.shaped_slice;
  }
  return XRT_OK;
}

static xrt_status decode_call(xrt_decoder *decoder, const xla_CustomCallThunkProto *proto,
                              xrt_custom_call *call) {
  call->target = xrt_arena_string(decoder->arena, proto->target_name);
  call->opaque = (xrt_bytes){(uint8_t *)xrt_arena_string(decoder->arena, proto->opaque), proto->opaque.size};
  if (!call->target || !call->opaque.data) return xrt_fail_memory(decoder->error);
  call->api_version = (int)proto->api_version;
  XRT_TRY(unwrap(decoder, proto->operands));
  XRT_TRY(unwrap(decoder, proto->results));
  XRT_TRY(xrt_call_decode_buffers(decoder, proto->operands, proto->results, call));
  call->state = proto->execution_state.state;
  return xrt_attributes_decode(decoder, proto->attributes, &call->attributes);
}

static xrt_status decode_registered(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                                    const xrt_target *target) {
  bool is_typed = call->api_version == xla_CustomCallApiVersion_API_VERSION_TYPED_FFI;
  bool is_legacy = call->api_version >= xla_CustomCallApiVersion_API_VERSION_ORIGINAL &&
                   call->api_version <= xla_CustomCallApiVersion_API_VERSION_STATUS_RETURNING_UNIFIED;
  /* The file does not say whether a call has side effects. Handlers also share their scratch memory. */
  thunk->traits |= XRT_THUNK_CAPTURED | XRT_THUNK_ORDERED | XRT_THUNK_PARTIAL;
  thunk->body_reason = "calls a handler, which may enqueue work that a conditional node cannot hold";
  if (is_typed && target->convention != XRT_CONVENTION_LEGACY) {
    return xrt_decode_typed_call(decoder, thunk, call, target);
  }
  if (is_legacy && target->convention != XRT_CONVENTION_TYPED) {
    return xrt_decode_legacy_call(decoder, thunk, call, target);
  }
  return xrt_decode_missing(decoder,
                            "the custom call %.120s with API version %d: register a handler of that version",
                            call->target, call->api_version);
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CustomCallThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CustomCallThunkProto, &proto));
  xrt_custom_call *call = XRT_NEW(decoder->arena, xrt_custom_call, 1);
  if (!call) return xrt_fail_memory(decoder->error);
  XRT_TRY(decode_call(decoder, &proto, call));
  thunk->detail = call->target;

  const xrt_target *target = xrt_registry_find_target(decoder->registry, proto.target_name);
  if (target) return decode_registered(decoder, thunk, call, target);
  for (size_t i = 0; i < XRT_COUNT(built_in); i++) {
    if (xrt_bytes_are(proto.target_name, built_in[i].name)) return built_in[i].decode(decoder, thunk, call);
  }
  return xrt_call_lacks_handler(decoder, thunk, call, "the custom call %.120s: %s", call->target,
                                remedy_for(call->target));
}

/* Every target that does something replaces this kind. */
const xrt_thunk_kind xrt_custom_call_thunk = {
    .name = XRT_CUSTOM_CALL, .decode = decode, .enqueue = xrt_enqueue_nothing};

xrt_status xrt_decode_empty_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  return XRT_OK;
}
