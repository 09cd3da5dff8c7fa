/* The copies that xrt puts around the file's thunks, where a tensor cannot simply be an allocation. */
#include "runtime/import/decoding.h"
#include "runtime/thunk/run.h"

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  xrt_slice to = thunk->uses[0].slice, from = thunk->uses[1].slice;
  const xrt_memory *memory = thunk->data;
  xrt_direction direction = *memory == XRT_MEMORY_DEVICE ? XRT_DEVICE_TO_DEVICE : XRT_HOST_TO_HOST;
  return xrt_run_copy(run, direction, xrt_address(run, to), xrt_address(run, from), to.size);
}

static const xrt_thunk_kind transfer_kind = {.name = "signature copy", .enqueue = enqueue};

static xrt_status add_transfer(xrt_decoding *decoding, struct xrt_transfer transfer, xrt_sequence *root) {
  xrt_program *program = decoding->program;
  const xrt_allocation *to = &program->allocations[transfer.to];
  xrt_thunk *thunk;
  XRT_TRY(xrt_add_thunk(decoding, &thunk));
  xrt_use *uses = XRT_NEW(&program->arena, xrt_use, 2);
  if (!uses) return xrt_fail_memory(decoding->decoder.error);
  uses[0] = (xrt_use){{0, to->size, transfer.to}, XRT_WRITE};
  uses[1] = (xrt_use){{0, to->size, transfer.from}, XRT_READ};
  thunk->kind = &transfer_kind;
  thunk->annotation = program->tensors[to->tensor].name;
  thunk->uses = uses;
  thunk->use_count = 2;
  thunk->data = &to->memory;
  root->thunks[root->count++] = thunk;
  return XRT_OK;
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
  *root = (xrt_sequence){XRT_NEW(&program->arena, xrt_thunk *, own.count + decoding->transfer_count), 0,
                         own.index};
  if (!root->thunks) return xrt_fail_memory(decoding->decoder.error);
  XRT_TRY(add_all(decoding, false, root));
  for (size_t i = 0; i < own.count; i++) root->thunks[root->count++] = own.thunks[i];
  return add_all(decoding, true, root);
}
