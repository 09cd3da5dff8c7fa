/* The table of allocations. */
#include "runtime/import/decoding.h"

enum { PINNED_COLOR = 5 };

/* Inputs and outputs start as temporaries, until the signature claims them. Tuple tables stay so. */
static xrt_status read_allocation(xrt_decoding *decoding, xrt_bytes bytes, size_t position) {
  xrt_decoder *decoder = &decoding->decoder;
  xla_BufferAllocationProto proto = {0};
  XRT_TRY(XRT_PB_DECODE(decoder->arena, bytes, xla_BufferAllocationProto, &proto, decoder->error));
  if (proto.index != (int64_t)position)
    return xrt_malformed(decoder, "allocation %zu is out of order", position);
  if (proto.size < 0 || proto.size > XRT_MAX_BYTES) {
    return xrt_malformed(decoder, "allocation %zu has the impossible size %lld", position,
                         (long long)proto.size);
  }
  xrt_allocation allocation = {
      .kind = XRT_ALLOCATION_TEMPORARY,
      .memory = proto.color == PINNED_COLOR ? XRT_MEMORY_PINNED_HOST : XRT_MEMORY_DEVICE,
      .alignment = proto.is_entry_computation_parameter ? XRT_INPUT_ALIGNMENT : XRT_FULL_ALIGNMENT,
      .size = (uint64_t)proto.size,
  };
  if (proto.is_thread_local) {
    allocation.kind = XRT_ALLOCATION_NULL;
  } else if (proto.is_constant && !proto.is_entry_computation_parameter) {
    allocation.kind = XRT_ALLOCATION_CONSTANT;
  }
  uint32_t index;
  return xrt_add_allocation(decoding, allocation, &index);
}

xrt_status xrt_read_allocations(xrt_decoding *decoding) {
  xrt_pb_list list = decoding->proto.buffer_allocations.values;
  uint32_t null;
  XRT_TRY(xrt_add_allocation(decoding, (xrt_allocation){.alignment = XRT_FULL_ALIGNMENT}, &null));
  for (size_t i = 0; i < list.count; i++) XRT_TRY(read_allocation(decoding, list.items[i], i));
  decoding->xla_allocation_count = list.count;
  return XRT_OK;
}
