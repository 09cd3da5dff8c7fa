/* Loading a program, which is importing it, running the passes and planning; and what can be asked of it. */
#include "runtime/model/program.h"

#include <stdlib.h>

#include "runtime/base/file.h"
#include "runtime/base/options.h"
#include "runtime/formats/unwrap.h"
#include "runtime/import/import.h"
#include "runtime/passes/passes.h"
#include "runtime/plan/plan.h"
#include "runtime/weights/cache.h"

/* With a path the bytes are read from it, and otherwise copied from `source`. */
static xrt_status fill(xrt_program *program, const char *path, xrt_bytes source,
                       const xrt_program_options *options, xrt_error *error) {
  xrt_program_options known;
  XRT_TRY(xrt_options_read(options, &known, sizeof known, error));
  if ((unsigned)known.rewriting > XRT_REWRITE_HOIST_ALL) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%d is not an xrt_rewriting", (int)known.rewriting);
  }
  program->rewriting = known.rewriting;
  if (path) {
    XRT_TRY(xrt_executable_file_read(path, &program->file, error));
    return xrt_import(program, program->file, &known, error);
  }
  const char *copy = xrt_arena_string(&program->arena, source);
  if (!copy) return xrt_fail_memory(error);
  return xrt_import(program, (xrt_bytes){(const uint8_t *)copy, source.size}, &known, error);
}

xrt_status xrt_program_finish(xrt_program *program, xrt_error *error) {
  XRT_TRY(xrt_clear_unwritten(program, error));
  xrt_program_number_thunks(program);
  XRT_TRY(xrt_program_place_allocations(program, error));
  XRT_TRY(xrt_rewrite(program, program->rewriting, &program->rewritten, error));
  XRT_TRY(xrt_plan_make(program, true, &program->arena, &program->plan, error));
  xrt_program *rewritten = program->rewritten;
  if (rewritten) XRT_TRY(xrt_plan_make(rewritten, true, &rewritten->arena, &rewritten->plan, error));
  if (program->weight_store) XRT_TRY(xrt_weight_store_count_needs(program, error));
  return xrt_plan_describe(program, rewritten ? rewritten : program, error);
}

static xrt_status load(const char *path, xrt_bytes source, const xrt_program_options *options, bool finishes,
                       xrt_program **out_program, xrt_error *error) {
  xrt_program *program = calloc(1, sizeof *program);
  if (!program) return xrt_fail_memory(error);
  xrt_error attempt;
  xrt_status status = fill(program, path, source, options, &attempt);
  if (status == XRT_OK && finishes) status = xrt_program_finish(program, &attempt);
  if (status == XRT_OK) {
    *out_program = program;
    return XRT_OK;
  }
  *error = attempt;
  if (path) xrt_error_prefix(error, "%s", path);
  xrt_program_destroy(program);
  return status;
}

xrt_status xrt_program_read(const char *path, const xrt_program_options *options, xrt_program **out_program,
                            xrt_error *error) {
  return load(path, (xrt_bytes){0}, options, false, out_program, error);
}

xrt_status xrt_program_load(const char *path, const xrt_program_options *options, xrt_program **out_program,
                            xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_program, error);
  *out_program = NULL;
  XRT_REQUIRE(path, error);
  return load(path, (xrt_bytes){0}, options, true, out_program, error);
}

xrt_status xrt_program_load_bytes(const void *data, size_t size, const xrt_program_options *options,
                                  xrt_program **out_program, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_program, error);
  *out_program = NULL;
  if (size) XRT_REQUIRE(data, error);
  return load(NULL, (xrt_bytes){data, size}, options, true, out_program, error);
}

void xrt_program_destroy(xrt_program *program) {
  if (!program || !xrt_release(&program->references)) return;
  xrt_rewritten_destroy(program->rewritten);
  xrt_weight_store_release(program->weight_store);
  xrt_file_free(program->file);
  xrt_arena_free(&program->arena);
  free(program);
}

const xrt_program_info *xrt_program_get_info(const xrt_program *program) {
  return program ? &program->info : NULL;
}

const xrt_tensor_info *xrt_program_get_input(const xrt_program *program, size_t index) {
  return program && index < program->info.input_count ? &program->tensors[index] : NULL;
}

const xrt_tensor_info *xrt_program_get_output(const xrt_program *program, size_t index) {
  if (!program || index >= program->info.output_count) return NULL;
  return &program->tensors[program->info.input_count + index];
}

const xrt_thunk_info *xrt_program_get_thunk(const xrt_program *program, size_t index) {
  return program && index < program->info.thunk_count ? &program->thunk_infos[index] : NULL;
}

const xrt_pass_info *xrt_program_get_pass(const xrt_program *program, size_t index) {
  return program && index < program->info.pass_count ? &program->pass_infos[index] : NULL;
}
