#include "thunks/sort/rows.h"

#include <inttypes.h>
#include <stdio.h>

enum {
  BUSY_BLOCKS = 1024, /* A few for each multiprocessor of a large GPU. */
  SCRATCH_ALIGNMENT = 128,
};

xrt_status xrt_rows_check(xrt_decoder *decoder, int64_t count, int64_t length) {
  /* Within these, the number of blocks and every column fit 31 bits. */
  const int64_t most_rows = (int64_t)1 << 30;
  const int64_t most_elements = (int64_t)1 << 40;
  if (count >= 0 && length >= 0 && count <= most_rows && length <= INT32_MAX &&
      count * length <= most_elements) {
    return XRT_OK;
  }
  return xrt_malformed(decoder, "%" PRId64 " rows of %" PRId64 " elements are out of range", count, length);
}

xrt_rows xrt_rows_split(uint64_t count, uint32_t length, uint32_t chunk_length) {
  return (xrt_rows){.count = count,
                    .length = length,
                    .rows_per_block = 1,
                    .chunks = (length + chunk_length - 1) / chunk_length,
                    .chunk_length = chunk_length};
}

xrt_rows xrt_rows_divide(uint64_t count, uint32_t length) {
  if (!count || !length) return (xrt_rows){.rows_per_block = 1};
  if (length <= XRT_TILE) {
    /* A sort tells the rows of a tile apart by one digit. */
    return (xrt_rows){count, length, XRT_MIN(XRT_TILE / length, XRT_DIGITS), 1, length};
  }
  uint64_t chunks = (BUSY_BLOCKS + count - 1) / count;
  return xrt_rows_split(count, length, (uint32_t)xrt_align_up((length + chunks - 1) / chunks, XRT_TILE));
}

bool xrt_key_order_of(xrt_type type, bool is_descending, bool merges_zeros, xrt_key_order *out_order) {
  bool is_unsigned = type == XRT_TYPE_PRED || (type >= XRT_TYPE_U8 && type <= XRT_TYPE_U64);
  bool is_signed = type >= XRT_TYPE_S8 && type <= XRT_TYPE_S64;
  bool is_float = (type >= XRT_TYPE_F16 && type <= XRT_TYPE_F64) || type == XRT_TYPE_BF16 ||
                  type == XRT_TYPE_F8E5M2 || type == XRT_TYPE_F8E4M3FN;
  if (!is_unsigned && !is_signed && !is_float) return false;
  uint64_t sign = is_unsigned ? 0 : (uint64_t)1 << (8 * xrt_type_size(type) - 1);
  uint64_t direction = is_descending ? UINT64_MAX : 0;
  *out_order = (xrt_key_order){.flip_if_positive = sign ^ direction,
                               .flip_if_negative = (is_float ? UINT64_MAX : sign) ^ direction,
                               .merges_zeros = is_float && merges_zeros};
  return true;
}

uint64_t xrt_scratch_add(xrt_scratch *scratch, uint64_t size) {
  uint64_t offset = scratch->size;
  scratch->size += xrt_align_up(size, SCRATCH_ALIGNMENT);
  return offset;
}

void xrt_scratch_place(xrt_scratch *scratch, const xrt_decoder *decoder, xrt_thunk *thunk,
                       xrt_slice offered) {
  if (!scratch->size) return;
  if (offered.size >= scratch->size && xrt_decode_alignment_of(decoder, offered) >= sizeof(uint64_t)) {
    scratch->slice = offered;
  } else {
    thunk->traits |= XRT_THUNK_WORKSPACE;
  }
}

void xrt_scratch_load(xrt_loader *loader, const xrt_scratch *scratch) {
  if (scratch->size && !scratch->slice.size) xrt_load_workspace(loader, scratch->size);
}

CUdeviceptr xrt_scratch_address(const xrt_run *run, const xrt_scratch *scratch) {
  return scratch->size && !scratch->slice.size ? xrt_run_workspace(run) : xrt_address(run, scratch->slice);
}

xrt_status xrt_load_keyed_kernel(xrt_loader *loader, const xrt_builtin *module, const char *prefix,
                                 size_t key_size, CUfunction *out_function) {
  char name[64];
  (void)snprintf(name, sizeof name, "%s_%zu", prefix, 8 * key_size);
  return xrt_builtin_function(loader->scope, module, name, out_function, loader->error);
}

xrt_status xrt_rows_require_apart(xrt_decoder *decoder, const xrt_slice *slices, size_t input_count,
                                  size_t count) {
  for (size_t i = input_count; i < count; i++) {
    for (size_t j = 0; j < i; j++) {
      xrt_slice a = slices[i];
      xrt_slice b = slices[j];
      if (a.allocation == b.allocation &&
          XRT_MAX(a.offset, b.offset) < XRT_MIN(a.offset + a.size, b.offset + b.size)) {
        return xrt_malformed(decoder, "one of its outputs overlaps another of its buffers");
      }
    }
  }
  return XRT_OK;
}
