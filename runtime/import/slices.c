/* Slices: checking them against their allocations, and noting which thunk uses them. */
#include "runtime/import/decoding.h"

enum { SHAPED_FIRST_BYTE = 0x0a };

static xrt_allocation *allocation_of(const xrt_decoder *decoder, xrt_slice slice) {
  return &xrt_decoding_of(decoder)->program->allocations[slice.allocation];
}

static xrt_status find_whole(xrt_decoder *decoder, int64_t number, xrt_slice *out_whole) {
  const xrt_decoding *decoding = xrt_decoding_of(decoder);
  const xrt_allocation_table *table = decoding->frame->table;
  if ((uint64_t)number >= (table ? table->count : decoding->xla_allocation_count)) {
    return xrt_malformed(decoder, "a slice is in allocation %lld, which does not exist", (long long)number);
  }
  *out_whole = table ? table->slices[number]
                     : (xrt_slice){0, decoding->program->allocations[number + 1].size, (uint32_t)number + 1};
  return XRT_OK;
}

xrt_status xrt_decode_unused_slice(xrt_decoder *decoder, xrt_bytes bytes, xrt_slice *out_slice,
                                   xrt_bytes *out_shape) {
  xla_ShapedSliceProto shaped = {.slice = bytes};
  *out_slice = (xrt_slice){0};
  if (bytes.size && bytes.data[0] == SHAPED_FIRST_BYTE) {
    XRT_TRY(XRT_DECODE(decoder, bytes, xla_ShapedSliceProto, &shaped));
  }
  if (out_shape) *out_shape = shaped.shape;
  if (!bytes.data) return XRT_OK;

  xla_BufferAllocationSliceProto proto = {0};
  xrt_slice whole;
  XRT_TRY(XRT_DECODE(decoder, shaped.slice, xla_BufferAllocationSliceProto, &proto));
  XRT_TRY(find_whole(decoder, proto.buffer_allocation_index, &whole));
  uint64_t offset = (uint64_t)proto.offset, size = (uint64_t)proto.size;
  if (offset > whole.size || size > whole.size - offset) {
    return xrt_malformed(decoder,
                         "a slice of %lld bytes at %lld lies outside allocation %lld, which has %llu",
                         (long long)proto.size, (long long)proto.offset,
                         (long long)proto.buffer_allocation_index, (unsigned long long)whole.size);
  }
  *out_slice = (xrt_slice){whole.offset + offset, size, whole.allocation, (xrt_type)proto.element_type};
  return XRT_OK;
}

xrt_status xrt_decode_use(xrt_decoder *decoder, xrt_slice slice, xrt_access access) {
  if (!slice.size) return XRT_OK;
  xrt_slice decoded = slice;
  for (;;) {
    xrt_allocation *allocation = allocation_of(decoder, slice);
    if (allocation->kind == XRT_ALLOCATION_NULL) {
      return xrt_malformed(decoder, "a slice is in a thread-local allocation, which has no memory");
    }
    allocation->is_used = true;
    allocation->is_written |= access == XRT_WRITE;
    if (allocation->kind != XRT_ALLOCATION_VIEW) break;
    slice = allocation->whole;
  }
  xrt_thunk *thunk = xrt_decoding_of(decoder)->frame->thunk;
  xrt_use *use = XRT_APPEND(decoder->arena, thunk->uses, thunk->use_count);
  if (!use) return xrt_fail_memory(decoder->error);
  *use = (xrt_use){.slice = slice,
                   .access = access,
                   .alignment = xrt_decode_alignment_of(decoder, decoded),
                   .traffic = decoded.size,
                   .decoded = decoded};
  return XRT_OK;
}

xrt_status xrt_decode_workspace(xrt_decoder *decoder, xrt_slice slice) {
  if (!slice.size) return XRT_OK;
  XRT_TRY(xrt_decode_use(decoder, slice, XRT_WRITE));
  xrt_thunk *thunk = xrt_decoding_of(decoder)->frame->thunk;
  /* A window of a larger buffer is used as all of that. */
  if (allocation_of(decoder, slice)->kind == XRT_ALLOCATION_VIEW) return XRT_OK;
  for (size_t i = 0; i < thunk->use_count; i++) {
    thunk->uses[i].is_workspace |= xrt_slices_equal(thunk->uses[i].slice, slice);
  }
  return XRT_OK;
}

bool xrt_decode_is_used_since(const xrt_decoder *decoder, const xrt_thunk *earlier, xrt_slice slice) {
  const xrt_program *program = xrt_decoding_of(decoder)->program;
  while (allocation_of(decoder, slice)->kind == XRT_ALLOCATION_VIEW)
    slice = allocation_of(decoder, slice)->whole;
  for (size_t i = earlier->index + 1; i < program->thunk_count; i++) {
    for (size_t j = 0; j < program->thunks[i]->use_count; j++) {
      xrt_slice used = program->thunks[i]->uses[j].slice;
      if (xrt_slices_overlap(used, slice)) return true;
    }
  }
  return false;
}

xrt_status xrt_decode_slice(xrt_decoder *decoder, xrt_bytes bytes, xrt_access access, xrt_slice *out_slice) {
  xrt_bytes shape;
  XRT_TRY(xrt_decode_unused_slice(decoder, bytes, out_slice, &shape));
  if (!out_slice->type) out_slice->type = xrt_shape_peek_type(shape);
  return xrt_decode_use(decoder, *out_slice, access);
}

xrt_status xrt_decode_shaped(xrt_decoder *decoder, xrt_bytes bytes, xrt_access access, xrt_slice *out_slice,
                             xrt_shape *out_shape) {
  xrt_bytes shape;
  *out_shape = (xrt_shape){0};
  XRT_TRY(xrt_decode_unused_slice(decoder, bytes, out_slice, &shape));
  if (!bytes.data) return XRT_OK;
  if (!shape.data)
    return xrt_malformed(decoder, "a slice has no shape; if it is from JAX 0.9.0, use a later one");
  XRT_TRY(xrt_shape_decode(decoder->arena, shape, out_shape, decoder->error));
  XRT_TRY(xrt_decode_require(decoder, *out_slice, out_shape->size, "a shape"));
  out_slice->type = out_shape->type;
  return xrt_decode_use(decoder, *out_slice, access);
}

xrt_status xrt_decode_require(xrt_decoder *decoder, xrt_slice slice, uint64_t size, const char *what) {
  if (size <= slice.size) return XRT_OK;
  return xrt_malformed(decoder, "%s needs %llu bytes, but its slice has %llu", what, (unsigned long long)size,
                       (unsigned long long)slice.size);
}

xrt_memory xrt_decode_memory_of(const xrt_decoder *decoder, xrt_slice slice) {
  return allocation_of(decoder, slice)->memory;
}

uint32_t xrt_decode_alignment_of(const xrt_decoder *decoder, xrt_slice slice) {
  return xrt_program_alignment_of(xrt_decoding_of(decoder)->program, slice);
}

static const xrt_thunk *enclosing_loop(const xrt_decoder *decoder, uint32_t reach) {
  const xrt_thunk *thunk = xrt_decoding_of(decoder)->frame->thunk;
  while (thunk && reach) {
    thunk = xrt_decode_enclosing(decoder, thunk);
    reach -= thunk && thunk->traits & XRT_THUNK_LOOP;
  }
  return thunk;
}

xrt_status xrt_decode_view(xrt_decoder *decoder, xrt_slice whole, uint64_t size, uint64_t offset_bits,
                           const xrt_view_motion *motion, xrt_slice *out_view) {
  XRT_TRY(xrt_decode_require(decoder, whole, size, "a window"));
  xrt_slice anywhere = whole;
  anywhere.offset |= offset_bits;
  xrt_allocation view = {
      .kind = XRT_ALLOCATION_VIEW,
      .memory = xrt_decode_memory_of(decoder, whole),
      .alignment = xrt_decode_alignment_of(decoder, anywhere),
      .size = size,
      .whole = whole,
      .motion = motion,
      .loop = motion ? enclosing_loop(decoder, motion->reach) : NULL,
  };
  *out_view = (xrt_slice){.size = size, .type = whole.type};
  return xrt_add_allocation(xrt_decoding_of(decoder), view, &out_view->allocation);
}

bool xrt_decode_is_written(const xrt_decoder *decoder, xrt_slice view) {
  return allocation_of(decoder, view)->is_written;
}

xrt_status xrt_decode_reserve(xrt_decoder *decoder, uint64_t size, xrt_slice *out_slice) {
  if (size > XRT_MAX_BYTES) return xrt_malformed(decoder, "it needs an impossible amount of scratch memory");
  xrt_allocation scratch = {.kind = XRT_ALLOCATION_TEMPORARY, .alignment = XRT_FULL_ALIGNMENT, .size = size};
  *out_slice = (xrt_slice){.size = size};
  XRT_TRY(xrt_add_allocation(xrt_decoding_of(decoder), scratch, &out_slice->allocation));
  return xrt_decode_use(decoder, *out_slice, XRT_WRITE);
}
