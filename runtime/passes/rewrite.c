/* Runs the passes on a copy of a program, with the verifier after each. */
#include <stdlib.h>

#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"

static const struct {
  const char *name;
  xrt_status (*run)(xrt_rewriter *rewriter);
} passes[] = {
    {"unroll", xrt_unroll},   {"share counters", xrt_share_counters}, {"remove dead", xrt_remove_dead},
    {"hoist", xrt_hoist},     {"forward copies", xrt_forward_copies}, {"stage in steps", xrt_stage_in_steps},
    {"compact", xrt_compact},
};

static xrt_status open_program(xrt_rewriter *rewriter) {
  const xrt_program *source = rewriter->source;
  xrt_program *program = rewriter->program;
  *program = (xrt_program){
      .info = source->info,
      .target_scope = source->target_scope,
      .tensors = source->tensors,
      .tensor_allocations = source->tensor_allocations,
      .tensor_count = source->tensor_count,
      .shardings = source->shardings,
      .constants = source->constants,
      .constant_count = source->constant_count,
      .weights = source->weights,
      .weight_store = source->weight_store,
      .modules = source->modules,
      .module_count = source->module_count,
      .thunks = source->thunks,
      .thunk_count = source->thunk_count,
      .thunk_infos = source->thunk_infos,
      .stream_count = 1,
  };
  for (size_t i = 0; i < source->allocation_count; i++) {
    uint32_t index;
    XRT_TRY(xrt_program_add_allocation(program, source->allocations[i], &index, rewriter->error));
  }
  rewriter->notes = XRT_NEW(&program->arena, const char *, source->thunk_count);
  return rewriter->notes ? XRT_OK : xrt_fail_memory(rewriter->error);
}

static xrt_status note_pass(xrt_program *source, const xrt_program *program, const char *name,
                            const char *summary, xrt_error *error) {
  xrt_pass_info *info = XRT_APPEND(&source->arena, source->pass_infos, source->info.pass_count);
  if (!info) return xrt_fail_memory(error);
  *info = (xrt_pass_info){name, xrt_arena_string(&source->arena, xrt_bytes_of(summary))};
  xrt_measure(program, info);
  return info->summary ? XRT_OK : xrt_fail_memory(error);
}

static void note_outcome(xrt_program *source, const xrt_rewriter *rewriter) {
  const xrt_program *program = rewriter->program;
  for (size_t i = 0; i < source->thunk_count; i++) source->thunk_infos[i].rewrite = rewriter->notes[i];
  for (size_t i = source->info.input_count; i < source->tensor_count; i++) {
    uint32_t index = source->tensor_allocations[i];
    if (!index) continue;
    source->tensors[i].alignment = source->allocations[index].alignment =
        program->allocations[index].alignment;
  }
  source->info.rewritten_weight_bytes = program->info.rewritten_weight_bytes;
  source->info.rewritten_temporary_bytes = program->info.temporary_bytes;
}

/* `noted` is the source, or NULL to leave that as it is. */
static xrt_status run_passes(xrt_rewriter *rewriter, xrt_program *noted) {
  const xrt_program *program = rewriter->program;
  XRT_TRY(open_program(rewriter));
  for (size_t i = 0; i < XRT_COUNT(passes); i++) {
    rewriter->summary[0] = '\0';
    xrt_status status = passes[i].run(rewriter);
    if (status == XRT_OK && rewriter->summary[0]) status = xrt_verify(program, false, rewriter->error);
    if (status != XRT_OK) {
      xrt_error_prefix(rewriter->error, "the pass \"%s\"", passes[i].name);
      return status;
    }
    if (noted) XRT_TRY(note_pass(noted, program, passes[i].name, rewriter->summary, rewriter->error));
  }
  if (!rewriter->has_changed) return XRT_OK;
  XRT_TRY(xrt_seal(rewriter));
  if (noted) note_outcome(noted, rewriter);
  return XRT_OK;
}

xrt_status xrt_rewrite(xrt_program *source, xrt_rewriting rewriting, xrt_program **out_rewritten,
                       xrt_error *error) {
  *out_rewritten = NULL;
  xrt_program *noted = source->pass_infos ? NULL : source;
  if (noted) {
    noted->info.rewritten_weight_bytes = source->info.weight_bytes;
    noted->info.rewritten_temporary_bytes = source->info.temporary_bytes;
    XRT_TRY(note_pass(noted, source, "as read", "", error));
  }
  if (rewriting == XRT_REWRITE_NONE || source->info.missing) return XRT_OK;
  xrt_rewriter rewriter = {source, calloc(1, sizeof(xrt_program)), error, rewriting,
                           .may_raise_alignment = noted != NULL};
  if (!rewriter.program) return xrt_fail_memory(error);
  xrt_status status = run_passes(&rewriter, noted);
  if (status == XRT_OK && rewriter.has_changed) {
    *out_rewritten = rewriter.program;
  } else {
    xrt_rewritten_destroy(rewriter.program);
  }
  return status;
}

void xrt_rewritten_destroy(xrt_program *rewritten) {
  if (!rewritten) return;
  xrt_arena_free(&rewritten->arena);
  free(rewritten);
}
