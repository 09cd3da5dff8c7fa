/* Mosaic GPU kernels. The call's state holds the cubin, and host code that works out the launch. That code is
 * never run here: xrt.export ran it, and recorded the launch in the manifest under the kernel's hash. */
#include <stdio.h>

#include "runtime/formats/wire.h"
#include "runtime/registry/registry.h"
#include "thunks/custom_call/call.h"
#include "thunks/kernel/kernel.h"

/* The fields of JAX's MosaicGpuKernelProto. */
enum { HASH_FIELD = 4, CUBIN_FIELD = 8, NAME_FIELD = 9 };
enum { HASH_BYTES = 32, MAX_VALUE_BYTES = 32764, MAP_ALIGNMENT = 16 };

typedef struct {
  xrt_decoder *decoder;
  const xrt_custom_call *call;
  xrt_kernel *kernel;
} builder;

static const json_t *find_launch(const xrt_decoder *decoder, xrt_bytes state) {
  xrt_bytes hash = xrt_wire_find_bytes(state, HASH_FIELD);
  if (hash.size != HASH_BYTES) return NULL;
  char key[2 * HASH_BYTES + 1];
  for (size_t i = 0; i < HASH_BYTES; i++) (void)snprintf(key + 2 * i, 3, "%02x", hash.data[i]);
  return json_object_get(xrt_registry_variant_value(decoder->registry, "mosaic"), key);
}

/* Anything but a number that is not negative reads as one that every check refuses. */
static uint64_t number_of(const json_t *value) {
  return json_is_integer(value) && json_integer_value(value) >= 0 ? (uint64_t)json_integer_value(value)
                                                                  : UINT64_MAX;
}

static uint64_t number_at(const json_t *object, const char *key) {
  return number_of(json_object_get(object, key));
}

static xla_Dim3DProto extent_of(const json_t *list) {
  return (xla_Dim3DProto){.x = json_integer_value(json_array_get(list, 0)),
                          .y = json_integer_value(json_array_get(list, 1)),
                          .z = json_integer_value(json_array_get(list, 2))};
}

static xrt_status damaged(const builder *b, const char *what) {
  return xrt_malformed(b->decoder, "the manifest gives it an impossible %s; export the model again", what);
}

/* An address is one of the call's buffers and an offset in it. */
static xrt_status read_address(const builder *b, const json_t *entry, xrt_slice *out_slice) {
  uint64_t index = number_at(entry, "buffer"), offset = number_at(entry, "offset");
  if (index >= b->call->operand_count + b->call->result_count) return damaged(b, "buffer");
  *out_slice = b->call->operands[index].slice;
  if (offset > out_slice->size) return damaged(b, "offset");
  out_slice->offset += offset;
  out_slice->size -= offset;
  return XRT_OK;
}

static bool read_type(const json_t *entry, xrt_tensor_map *map, uint64_t *out_size) {
  static const struct {
    const char *name;
    CUtensorMapDataType type;
    uint64_t size;
  } types[] = {
      {"u8", CU_TENSOR_MAP_DATA_TYPE_UINT8, 1},      {"u16", CU_TENSOR_MAP_DATA_TYPE_UINT16, 2},
      {"u32", CU_TENSOR_MAP_DATA_TYPE_UINT32, 4},    {"u64", CU_TENSOR_MAP_DATA_TYPE_UINT64, 8},
      {"s32", CU_TENSOR_MAP_DATA_TYPE_INT32, 4},     {"s64", CU_TENSOR_MAP_DATA_TYPE_INT64, 8},
      {"f16", CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2},   {"f32", CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 4},
      {"bf16", CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2},
  };
  const char *name = json_string_value(json_object_get(entry, "type"));
  for (size_t i = 0; name && i < XRT_COUNT(types); i++) {
    map->type = types[i].type;
    *out_size = types[i].size;
    if (strcmp(name, types[i].name) == 0) return true;
  }
  return false;
}

static bool read_swizzle(const json_t *entry, xrt_tensor_map *map) {
  uint64_t bytes = number_at(entry, "swizzle");
  map->swizzle = bytes == 32    ? CU_TENSOR_MAP_SWIZZLE_32B
                 : bytes == 64  ? CU_TENSOR_MAP_SWIZZLE_64B
                 : bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B
                                : CU_TENSOR_MAP_SWIZZLE_NONE;
  return !bytes || map->swizzle != CU_TENSOR_MAP_SWIZZLE_NONE;
}

/* As for CUDA, the minor dimension is first, and the strides are in bytes and start with the second. */
static bool read_map(const json_t *entry, xrt_tensor_map *map, uint64_t *out_extent) {
  enum { LARGEST_BOX = 256 };
  const json_t *dimensions = json_object_get(entry, "dimensions"),
               *strides = json_object_get(entry, "strides");
  size_t rank = json_array_size(dimensions);
  uint64_t element_size;
  if (rank < 1 || rank > XRT_TENSOR_MAP_RANK || !read_type(entry, map, &element_size)) return false;
  map->rank = (unsigned)rank;
  *out_extent = element_size;
  for (size_t i = 0; i < rank; i++) {
    uint64_t size = number_of(json_array_get(dimensions, i)), span;
    uint64_t stride = i ? number_of(json_array_get(strides, i - 1)) : element_size;
    uint64_t box = number_of(json_array_get(json_object_get(entry, "box"), i));
    if (!size || !box || box > LARGEST_BOX || stride > (uint64_t)XRT_MAX_BYTES ||
        __builtin_mul_overflow(size - 1, stride, &span) ||
        __builtin_add_overflow(*out_extent, span, out_extent)) {
      return false;
    }
    map->dimensions[i] = size;
    map->box[i] = (cuuint32_t)box;
    map->element_strides[i] = 1;
    if (i) map->strides[i - 1] = stride;
  }
  return read_swizzle(entry, map);
}

static xrt_status add_map(const builder *b, const json_t *entry, size_t at) {
  xrt_tensor_map *map = XRT_NEW(b->decoder->arena, xrt_tensor_map, 1);
  xrt_patch *patch = XRT_APPEND(b->decoder->arena, b->kernel->maps, b->kernel->map_count);
  if (!map || !patch) return xrt_fail_memory(b->decoder->error);
  *patch = (xrt_patch){.at = at, .map = map};
  uint64_t extent;
  XRT_TRY(read_address(b, entry, &patch->slice));
  if (!read_map(entry, map, &extent) || patch->slice.offset % MAP_ALIGNMENT) return damaged(b, "tensor map");
  return xrt_decode_require(b->decoder, patch->slice, extent, "a tensor map");
}

/* A parameter is an address, or a list of tensor maps that are passed by value. */
static xrt_status add_parameter(const builder *b, const json_t *entry) {
  xrt_kernel *kernel = b->kernel;
  size_t unit = json_is_array(entry) ? sizeof(CUtensorMap) : sizeof(CUdeviceptr);
  size_t size = json_is_array(entry) ? json_array_size(entry) * unit : unit;
  size_t at = xrt_align_up(kernel->value_bytes, unit);
  kernel->value_bytes = at + size;
  if (!size || kernel->value_bytes > MAX_VALUE_BYTES) return damaged(b, "list of parameters");
  xrt_parameter *parameter = XRT_APPEND(b->decoder->arena, kernel->parameters, kernel->parameter_count);
  if (!parameter) return xrt_fail_memory(b->decoder->error);
  *parameter = (xrt_parameter){.at = at, .data.size = size};
  for (size_t i = 0; i < json_array_size(entry); i++)
    XRT_TRY(add_map(b, json_array_get(entry, i), at + i * unit));
  if (json_is_array(entry)) return XRT_OK;
  xrt_patch *patch = XRT_APPEND(b->decoder->arena, kernel->pointers, kernel->pointer_count);
  if (!patch) return xrt_fail_memory(b->decoder->error);
  *patch = (xrt_patch){.at = at};
  return read_address(b, entry, &patch->slice);
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  enum { LARGEST_PORTABLE_CLUSTER = 8 };
  const unsigned *cluster = ((const xrt_kernel *)thunk->data)->launch.cluster;
  XRT_TRY(xrt_kernel_load(loader, thunk, out_state));
  if ((uint64_t)cluster[0] * cluster[1] * cluster[2] <= LARGEST_PORTABLE_CLUSTER) return XRT_OK;
  return XRT_CUDA(loader->scope->cuda, loader->error, cuFuncSetAttribute, (CUfunction)*out_state,
                  CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

xrt_status xrt_decode_mosaic_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL,
                                      .traits = XRT_THUNK_PARTIAL,
                                      .load = load,
                                      .prepare = xrt_kernel_prepare,
                                      .enqueue = xrt_kernel_enqueue};
  const json_t *launch = find_launch(decoder, call->state);
  if (!launch) {
    return xrt_call_lacks_handler(decoder, thunk, call,
                                  "the custom call %s: the launch of a Mosaic GPU kernel is recorded by "
                                  "xrt.export, so export the function, and load the folder",
                                  call->target);
  }
  thunk->kind = &kind;
  XRT_THUNK_DATA(decoder, thunk, xrt_kernel, kernel);
  const json_t *cluster_list = json_object_get(launch, "cluster");
  xla_Dim3DProto grid = extent_of(json_object_get(launch, "grid"));
  xla_Dim3DProto block = extent_of(json_object_get(launch, "block")), cluster = extent_of(cluster_list);
  xrt_kernel_fields fields = {.name = xrt_wire_find_bytes(call->state, NAME_FIELD),
                              .grid = &grid,
                              .block = &block,
                              .cluster = cluster_list ? &cluster : NULL,
                              .shared_bytes = (int64_t)number_at(launch, "shared_bytes"),
                              .use_pdl = json_is_true(json_object_get(launch, "pdl"))};
  XRT_TRY(xrt_kernel_read_launch(decoder, &fields, kernel));
  XRT_TRY(xrt_decode_module(decoder, xrt_wire_find_bytes(call->state, CUBIN_FIELD), false, &kernel->module));
  builder b = {decoder, call, kernel};
  const json_t *parameters = json_object_get(launch, "parameters");
  for (size_t i = 0; i < json_array_size(parameters); i++)
    XRT_TRY(add_parameter(&b, json_array_get(parameters, i)));
  return XRT_OK;
}
