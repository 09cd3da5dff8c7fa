/* The copies that xrt puts around the file's thunks, where a tensor cannot simply be an allocation. */
#include "runtime/import/decoding.h"
#include "runtime/thunk/added.h"

static xrt_status add_transfer(xrt_decoding *decoding, struct xrt_transfer transfer, xrt_sequence *root) {
  xrt_program *program = decoding->program;
  const xrt_allocation *to = &program->allocations[transfer.to];
  xrt_thunk *thunk = xrt_thunk_make_copy(program, (xrt_slice){0, to->size, transfer.from},
                                         (xrt_slice){0, to->size, transfer.to});
  if (!thunk) return xrt_fail_memory(decoding->decoder.error);
  thunk->annotation = program->tensors[to->tensor].name;
  root->thunks[root->count++] = thunk;
  return xrt_program_add_thunk(program, thunk, decoding->decoder.error);
}

static xrt_status add_all(xrt_decoding *decoding, bool is_after, xrt_sequence *root) {
  for (size_t i = 0; i < decoding->transfer_count; i++) {
    if (decoding->transfers[i].is_after == is_after)
      XRT_TRY(add_transfer(decoding, decoding->transfers[i], root));
  }
  return XRT_OK;
}

xrt_status xrt_add_transfers(xrt_decoding *decoding) {
  xrt_program *program = decoding->program;
  xrt_sequence own = program->root;
  program->info.thunk_count = program->thunk_count;
  if (!decoding->transfer_count) return XRT_OK;
  xrt_sequence *root = &program->root;
  *root = (xrt_sequence){XRT_NEW(&program->arena, xrt_thunk *, own.count + decoding->transfer_count)};
  if (!root->thunks) return xrt_fail_memory(decoding->decoder.error);
  XRT_TRY(add_all(decoding, false, root));
  for (size_t i = 0; i < own.count; i++) root->thunks[root->count++] = own.thunks[i];
  return add_all(decoding, true, root);
}
