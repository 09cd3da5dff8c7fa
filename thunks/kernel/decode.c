/* The two kernel thunks: one names a kernel of the executable's module, the other brings its own code. */
#include "thunks/kernel/kernel.h"

/* CUDA's limits. */
enum {
  MAX_VALUE_BYTES = 32764,
  MAX_BLOCK_THREADS = 1024,
  MAX_GRID_HEIGHT = 65535,
  MAX_SHARED_BYTES = 1 << 20
};

typedef struct {
  xrt_decoder *decoder;
  xrt_kernel *kernel;
  xrt_slice *slices;
  const xrt_tensor_map **maps; /* By argument. */
  size_t count;
} arguments;

static bool read_extent(const xla_Dim3DProto *proto, int64_t widest, int64_t highest, unsigned *out_extent) {
  out_extent[0] = (unsigned)proto->x;
  out_extent[1] = (unsigned)proto->y;
  out_extent[2] = (unsigned)proto->z;
  return XRT_MIN(proto->x, XRT_MIN(proto->y, proto->z)) > 0 && proto->x <= widest &&
         XRT_MAX(proto->y, proto->z) <= highest;
}

xrt_status xrt_kernel_read_launch(xrt_decoder *decoder, const xrt_kernel_fields *fields, xrt_kernel *kernel) {
  xrt_launch *launch = &kernel->launch;
  if (!read_extent(fields->grid, INT32_MAX, MAX_GRID_HEIGHT, launch->grid) ||
      !read_extent(fields->block, MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, launch->block) ||
      launch->block[0] * launch->block[1] * launch->block[2] > MAX_BLOCK_THREADS ||
      (fields->cluster && !read_extent(fields->cluster, MAX_GRID_HEIGHT, MAX_GRID_HEIGHT, launch->cluster)) ||
      fields->shared_bytes < 0 || fields->shared_bytes > MAX_SHARED_BYTES) {
    return xrt_malformed(decoder, "its grid, block, cluster or shared memory is impossible");
  }
  launch->shared_bytes = (unsigned)fields->shared_bytes;
  /* Before Hopper the flag means nothing, and the kernel has no wait in it. */
  launch->overlaps_previous = fields->use_pdl && decoder->program->compute_major >= 9;
  kernel->name = xrt_arena_string(decoder->arena, fields->name);
  if (!kernel->name) return xrt_fail_memory(decoder->error);
  return xrt_decode_detail(decoder, "%s, grid %ux%ux%u, block %ux%ux%u", kernel->name, launch->grid[0],
                           launch->grid[1], launch->grid[2], launch->block[0], launch->block[1],
                           launch->block[2]);
}

static xrt_status read_slices(arguments *a, const xrt_kernel_fields *fields, xrt_pb_list shapes) {
  xrt_decoder *decoder = a->decoder;
  for (size_t i = 0; i < a->count; i++) {
    xrt_bytes shape;
    XRT_TRY(xrt_decode_unused_slice(decoder, fields->slices.items[i], &a->slices[i], &shape));
    if (!a->slices[i].type)
      a->slices[i].type = xrt_shape_peek_type(i < shapes.count ? shapes.items[i] : shape);
    bool is_written = i >= fields->written.count || fields->written.values[i];
    XRT_TRY(xrt_decode_use(decoder, a->slices[i], is_written ? XRT_WRITE : XRT_READ));
  }
  for (size_t i = 0; i < fields->zeroed.count; i++) {
    uint64_t index = (uint64_t)fields->zeroed.values[i];
    if (index >= a->count) return xrt_malformed(decoder, "it zeroes an argument that it lacks");
    xrt_slice *zeroed = XRT_APPEND(decoder->arena, a->kernel->zeroed, a->kernel->zeroed_count);
    if (!zeroed) return xrt_fail_memory(decoder->error);
    *zeroed = a->slices[index];
    XRT_TRY(xrt_decode_use(decoder, *zeroed, XRT_WRITE));
  }
  return XRT_OK;
}

static xrt_status read_common(xrt_decoder *decoder, const xrt_kernel_fields *fields, xrt_pb_list shapes,
                              xrt_thunk *thunk, arguments *out) {
  XRT_THUNK_DATA(decoder, thunk, xrt_kernel, kernel);
  size_t count = fields->slices.count;
  *out = (arguments){decoder, kernel, XRT_NEW(decoder->arena, xrt_slice, count),
                     XRT_NEW(decoder->arena, const xrt_tensor_map *, count), count};
  if (!out->slices || !out->maps) return xrt_fail_memory(decoder->error);
  XRT_TRY(xrt_kernel_read_launch(decoder, fields, kernel));
  thunk->traits |= XRT_THUNK_KERNEL;
  XRT_TRY(read_slices(out, fields, shapes));
  for (size_t i = 0; i < fields->tensor_maps.count; i++) {
    xrt_tensor_map *map = XRT_NEW(decoder->arena, xrt_tensor_map, 1);
    size_t index;
    if (!map) return xrt_fail_memory(decoder->error);
    XRT_TRY(xrt_tensor_map_decode(decoder, fields->tensor_maps.items[i], out->slices, count, &index, map));
    out->maps[index] = map;
  }
  return XRT_OK;
}

static xrt_status add_parameter(arguments *a, xrt_bytes data, size_t alignment, size_t *out_at) {
  xrt_kernel *kernel = a->kernel;
  *out_at = xrt_align_up(kernel->value_bytes, alignment);
  kernel->value_bytes = *out_at + data.size;
  if (kernel->value_bytes > 2 * MAX_VALUE_BYTES)
    return xrt_malformed(a->decoder, "its parameters are too large for CUDA");
  xrt_parameter *added = XRT_APPEND(a->decoder->arena, kernel->parameters, kernel->parameter_count);
  if (!added) return xrt_fail_memory(a->decoder->error);
  *added = (xrt_parameter){*out_at, data};
  return XRT_OK;
}

static xrt_status add_patch(arguments *a, xrt_patch patch) {
  xrt_kernel *kernel = a->kernel;
  xrt_patch *added = patch.map ? XRT_APPEND(a->decoder->arena, kernel->maps, kernel->map_count)
                               : XRT_APPEND(a->decoder->arena, kernel->pointers, kernel->pointer_count);
  if (!added) return xrt_fail_memory(a->decoder->error);
  *added = patch;
  return XRT_OK;
}

static xrt_status pass_argument(arguments *a, size_t index) {
  xrt_patch patch = {a->slices[index], 0, a->maps[index]};
  size_t size = patch.map ? sizeof(CUtensorMap) : sizeof(CUdeviceptr);
  XRT_TRY(add_parameter(a, (xrt_bytes){NULL, size}, size, &patch.at));
  return add_patch(a, patch);
}

static xrt_status pass_all(arguments *a) {
  for (size_t i = 0; i < a->count; i++) XRT_TRY(pass_argument(a, i));
  return XRT_OK;
}

/* Through JAX 0.10.0 addresses are patched into data. Later a parameter is either data or an argument. */
static xrt_status pack_parameter(arguments *a, xrt_bytes bytes) {
  xrt_decoder *decoder = a->decoder;
  xla_KernelArgPackingSpecProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_KernelArgPackingSpecProto, &proto));
  bool is_argument = !proto.data.size && proto.relocations.count == 1;
  size_t at = 0;
  if (!is_argument) XRT_TRY(add_parameter(a, proto.data, sizeof(CUdeviceptr), &at));
  for (size_t i = 0; i < proto.relocations.count; i++) {
    xla_KernelArgPackingRelocationProto relocation = {0};
    XRT_TRY(
        XRT_DECODE(decoder, proto.relocations.items[i], xla_KernelArgPackingRelocationProto, &relocation));
    size_t index = (size_t)relocation.argument_index, offset = (size_t)relocation.offset;
    if (relocation.kind != xla_KernelArgPackingRelocationKind_KIND_BITS64_ABSOLUTE) {
      return xrt_decode_missing(decoder, "unknown relocation kind %d; upgrade xrt", (int)relocation.kind);
    }
    if (index >= a->count) return xrt_malformed(decoder, "it packs an argument that it lacks");
    if (is_argument) return pass_argument(a, index);
    if (offset > proto.data.size || proto.data.size - offset < sizeof(CUdeviceptr)) {
      return xrt_malformed(decoder, "it packs an address outside its parameter");
    }
    XRT_TRY(add_patch(a, (xrt_patch){a->slices[index], at + offset}));
  }
  return XRT_OK;
}

static xrt_status decode_kernel(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_KernelThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_KernelThunkProto, &proto));
  xrt_kernel_fields fields = {
      .slices = proto.args,
      .tensor_maps = proto.tma_metadata.arg_index_to_tma_info,
      .written = proto.written,
      .zeroed = proto.zeroed_output_buffer_indices,
      .name = proto.kernel_name,
      .grid = &proto.launch_dimensions.block_counts.coordinates,
      .block = &proto.launch_dimensions.thread_counts_per_block.coordinates,
      .cluster = proto.has_cluster_dim ? &proto.cluster_dim.coordinates : NULL,
      .shared_bytes = proto.shmem_bytes,
      .use_pdl = proto.use_pdl,
  };
  arguments a;
  XRT_TRY(read_common(decoder, &fields, proto.args_shape, thunk, &a));
  return pass_all(&a);
}

static xrt_status decode_custom_kernel(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CustomKernelThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CustomKernelThunkProto, &proto));
  const xla_CustomKernelProto *custom = &proto.custom_kernel;
  const xla_KernelLoaderSpecProto *spec = &custom->kernel_spec;
  if (spec->has_in_process_symbol) return xrt_decode_in_process_kernel(decoder, thunk, &proto);
  xrt_kernel_fields fields = {
      .slices = proto.args,
      .tensor_maps = proto.tma_metadata.arg_index_to_tma_info,
      .written = proto.written,
      .zeroed = proto.zeroed_output_buffer_indices,
      .name = spec->kernel_name,
      .grid = &custom->block_dims.coordinates,
      .block = &custom->thread_dims.coordinates,
      .cluster = custom->has_cluster_dim ? &custom->cluster_dim.coordinates : NULL,
      .shared_bytes = custom->shared_memory_bytes,
      .use_pdl = proto.use_pdl,
  };
  arguments a;
  XRT_TRY(read_common(decoder, &fields, (xrt_pb_list){0}, thunk, &a));
  XRT_TRY(xrt_decode_module(decoder, spec->has_cubin ? spec->cubin.data : spec->ptx.data, !spec->has_cubin,
                            &a.kernel->module));
  if (!spec->has_kernel_args_packing_spec) return pass_all(&a);
  xrt_pb_list packing = spec->kernel_args_packing_spec.kernel_arguments;
  for (size_t i = 0; i < packing.count; i++) XRT_TRY(pack_parameter(&a, packing.items[i]));
  return XRT_OK;
}

const xrt_thunk_kind xrt_kernel_thunk = {.name = "kernel",
                                         .decode = decode_kernel,
                                         .load = xrt_kernel_load,
                                         .prepare = xrt_kernel_prepare,
                                         .enqueue = xrt_kernel_enqueue};
const xrt_thunk_kind xrt_custom_kernel_thunk = {.name = "custom_kernel",
                                                .decode = decode_custom_kernel,
                                                .load = xrt_kernel_load,
                                                .prepare = xrt_kernel_prepare,
                                                .enqueue = xrt_kernel_enqueue};
