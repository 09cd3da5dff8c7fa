/* Counts what one request asks of the device. */
#include "runtime/passes/rewriter.h"

enum { CONDITION, BODY };

/* Doubles, since nested loops can pass any integer. */
typedef struct {
  double operations, bytes;
} cost;

static cost add(cost a, cost b, double times) {
  return (cost){a.operations + times * b.operations, a.bytes + times * b.bytes};
}

static cost measure_thunk(const xrt_program *program, const xrt_thunk *thunk);

static cost measure_sequence(const xrt_program *program, const xrt_sequence *sequence) {
  cost total = {0};
  for (size_t i = 0; i < sequence->count; i++)
    total = add(total, measure_thunk(program, sequence->thunks[i]), 1);
  return total;
}

/* In a graph, a kernel of xrt's decides on each iteration and each branch. XLA copies each predicate to the
 * host, and counts on the host. */
static cost measure_control(const xrt_program *program, const xrt_thunk *thunk) {
  cost decision = {thunk->original || thunk->traits & XRT_THUNK_PREDICATED ? 1 : 0};
  if (thunk->traits & XRT_THUNK_LOOP) {
    cost iteration = add(decision, measure_sequence(program, &thunk->children[BODY]), 1);
    if (!(thunk->traits & XRT_THUNK_PREDICATED)) return add(decision, iteration, (double)thunk->trip_count);
    return add(iteration, measure_sequence(program, &thunk->children[CONDITION]), 1);
  }
  cost most = {0};
  for (size_t i = 0; i < thunk->child_count; i++) {
    cost branch = measure_sequence(program, &thunk->children[i]);
    most = (cost){XRT_MAX(most.operations, branch.operations), XRT_MAX(most.bytes, branch.bytes)};
  }
  return add(decision, most, 1);
}

static cost measure_thunk(const xrt_program *program, const xrt_thunk *thunk) {
  if (thunk->traits & XRT_THUNK_CONTROL) return measure_control(program, thunk);
  if (thunk->original && thunk->original->child_count) {
    cost staging = {0, 2 * (double)xrt_thunk_staged_bytes(thunk)};
    for (size_t i = 0; i < thunk->staging_count; i++) {
      const xrt_staged_slice *each = &thunk->stagings[i];
      staging.operations += (each->fetch == XRT_COPY_BESIDE_THUNK) + (each->store == XRT_COPY_BESIDE_THUNK);
    }
    return add(staging, measure_thunk(program, thunk->original), 1);
  }
  cost total = {0};
  for (size_t i = 0; i < thunk->child_count; i++)
    total = add(total, measure_sequence(program, &thunk->children[i]), 1);
  if (thunk->child_count || !thunk->use_count || xrt_copies_an_alias(program, thunk)) return total;
  total.operations = 1;
  for (size_t i = 0; i < thunk->use_count; i++) {
    if (!thunk->uses[i].is_workspace) total.bytes += (double)thunk->uses[i].traffic;
  }
  return total;
}

static uint64_t saturate(double number) {
  return number < (double)INT64_MAX ? (uint64_t)number : INT64_MAX;
}

void xrt_measure(const xrt_program *program, xrt_pass_info *out_info) {
  cost total = program->info.missing ? (cost){0} : measure_sequence(program, &program->root);
  out_info->operations = saturate(total.operations);
  out_info->bytes = saturate(total.bytes);
}
