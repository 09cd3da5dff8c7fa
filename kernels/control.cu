// Sets the conditions of a graph's loop and branch nodes. Each kernel is one thread.

#include "kernels/control.h"

extern "C" __global__ void xrt_step_loop(xrt_loop_step step) {
  auto *counter = reinterpret_cast<uint64_t *>(step.counter);
  uint64_t iteration = step.is_entry ? 0 : *counter + 1;
  *counter = iteration;
  bool goes_on = iteration < step.limit;
  if (step.predicate) {
    bool holds = *reinterpret_cast<const uint8_t *>(step.predicate) != 0;
    if (holds && !goes_on) *reinterpret_cast<uint32_t *>(step.overrun) = 1;
    goes_on &= holds;
  }
  cudaGraphSetConditional(step.condition, goes_on);
}

extern "C" __global__ void xrt_choose_branch(xrt_branch_choice choice) {
  uint32_t index = choice.is_boolean ? *reinterpret_cast<const uint8_t *>(choice.selector) == 0
                                     : *reinterpret_cast<const uint32_t *>(choice.selector);
  // CUDA runs nothing for an index out of range. XLA runs the last branch, for negative ones too.
  cudaGraphSetConditional(choice.condition, min(index, choice.branch_count - 1));
}
