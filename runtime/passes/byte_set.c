#include "runtime/passes/byte_set.h"

xrt_byte_set xrt_byte_set_of(xrt_slice slice) {
  xrt_byte_set set = {slice.allocation};
  xrt_byte_set_add(&set, slice);
  return set;
}

bool xrt_byte_set_overlaps(const xrt_byte_set *set, xrt_slice slice) {
  if (slice.allocation != set->allocation || !slice.size) return false;
  for (size_t i = 0; i < set->count; i++) {
    if (set->ranges[i].begin < slice.offset + slice.size && slice.offset < set->ranges[i].end) return true;
  }
  return false;
}

void xrt_byte_set_add(xrt_byte_set *set, xrt_slice slice) {
  if (slice.allocation != set->allocation || !slice.size) return;
  uint64_t begin = slice.offset, end = slice.offset + slice.size;
  size_t i = 0;
  while (i < set->count && (end < set->ranges[i].begin || set->ranges[i].end < begin)) i++;
  if (i == XRT_BYTE_SET_RANGES) i--;
  bool is_new = i == set->count;
  set->ranges[i].begin = is_new ? begin : XRT_MIN(begin, set->ranges[i].begin);
  set->ranges[i].end = is_new ? end : XRT_MAX(end, set->ranges[i].end);
  set->count += is_new;
}

void xrt_byte_set_remove(xrt_byte_set *set, xrt_slice slice) {
  if (slice.allocation != set->allocation || !slice.size) return;
  uint64_t begin = slice.offset, end = slice.offset + slice.size;
  for (size_t i = set->count; i-- > 0;) {
    bool keeps_front = set->ranges[i].begin < begin, keeps_back = end < set->ranges[i].end;
    if (keeps_front && keeps_back) {
      if (set->count == XRT_BYTE_SET_RANGES) continue;
      set->ranges[set->count] = set->ranges[i];
      set->ranges[set->count++].begin = end;
      set->ranges[i].end = begin;
    } else if (keeps_front) {
      set->ranges[i].end = XRT_MIN(set->ranges[i].end, begin);
    } else if (keeps_back) {
      set->ranges[i].begin = XRT_MAX(set->ranges[i].begin, end);
    } else {
      set->ranges[i] = set->ranges[--set->count];
    }
  }
}
