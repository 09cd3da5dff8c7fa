#include "runtime/ir/thunk.h"

uint64_t xrt_thunk_staged_bytes(const xrt_thunk *thunk) {
  uint64_t bytes = 0;
  for (size_t i = 0; i < thunk->staging_count; i++) {
    const xrt_staged_slice *each = &thunk->stagings[i];
    bytes += (each->fetch ? each->view.size : 0) + (each->store ? each->view.size : 0);
  }
  return bytes;
}

xrt_slice xrt_thunk_locate(const xrt_thunk *thunk, xrt_slice decoded) {
  for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
    uint64_t offset = decoded.offset - use->decoded.offset;
    if (decoded.allocation != use->decoded.allocation || offset >= use->decoded.size) continue;
    return (xrt_slice){use->slice.offset + offset, decoded.size, use->slice.allocation, decoded.type};
  }
  return decoded;
}

bool xrt_thunk_has_overlap(const xrt_thunk *thunk, const xrt_use *use, xrt_access access) {
  for (const xrt_use *other = thunk->uses; other < thunk->uses + thunk->use_count; other++) {
    if (other != use && other->access == access && xrt_slices_overlap(other->slice, use->slice)) return true;
  }
  return false;
}

void xrt_thunk_find_overwrites(xrt_thunk *thunk) {
  if (thunk->use_count > XRT_MAX_ANALYZED_USES) thunk->traits &= ~(unsigned)XRT_THUNK_PURE;
  for (size_t i = 0; i < thunk->use_count && thunk->traits & XRT_THUNK_PURE; i++) {
    xrt_use *use = &thunk->uses[i];
    use->is_overwritten = use->access == XRT_WRITE && !xrt_thunk_has_overlap(thunk, use, XRT_READ);
  }
}

void xrt_thunk_blame(const xrt_thunk *thunk, xrt_error *error) {
  if (strncmp(error->message, "thunk ", strlen("thunk ")) == 0) return;
  xrt_error_prefix(error, "thunk %u (%s%s%.120s)", thunk->index, thunk->kind->name,
                   *thunk->annotation ? " " : "", thunk->annotation);
}
