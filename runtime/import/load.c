/* Loading a program, and what can be asked of it. */
#include <stdlib.h>

#include "runtime/base/file.h"
#include "runtime/base/options.h"
#include "runtime/formats/unwrap.h"
#include "runtime/import/decoding.h"
#include "runtime/weights/weights.h"

/* What decoding may allocate: real programs need a few times their size. */
enum { BASE_BUDGET = 64 << 20, BUDGET_PER_BYTE = 64 };

static xrt_status read_container(xrt_decoding *decoding, xrt_bytes file) {
  xrt_program *program = decoding->program;
  xrt_error *error = decoding->decoder.error;
  xla_GpuExecutableProto *proto = &decoding->proto;
  xrt_container container;
  XRT_TRY(xrt_unwrap(file, &program->arena, &container, error));
  program->arena.limit = program->arena.total + BASE_BUDGET;
  for (size_t i = 0; i < container.part_count; i++) {
    program->arena.limit += BUDGET_PER_BYTE * container.parts[i].size;
    XRT_TRY(XRT_PB_DECODE(&program->arena, container.parts[i], xla_GpuExecutableProto, proto, error));
  }
  if (container.asm_text.size) proto->asm_text = container.asm_text;
  if (container.binary.size) proto->binary = container.binary;
  program->hlo_module_with_config = proto->hlo_module_with_config;
  decoding->may_have_old_cases = proto->thunk.data && !container.has_ifrt_header;
  return XRT_OK;
}

static xrt_status make_plan(xrt_decoding *decoding) {
  return xrt_plan_and_describe(decoding->program, decoding->decoder.error);
}

static xrt_status read_shardings(xrt_decoding *decoding) {
  return xrt_shardings_decode(decoding->program, decoding->decoder.error);
}

static xrt_status decode(xrt_program *program, xrt_bytes file, const xrt_program_options *options,
                         xrt_error *error) {
  static xrt_status (*const steps[])(xrt_decoding *) = {
      xrt_read_target,     xrt_read_allocations, xrt_read_signature, xrt_read_own_module,   xrt_read_thunks,
      xrt_read_constants,  xrt_protect_inputs,   xrt_add_transfers,  xrt_place_temporaries, make_plan,
      xrt_describe_thunks, xrt_report_missing,   read_shardings,
  };
  xrt_decoding decoding = {
      .decoder = {&program->arena, error, &program->info, options->registry},
      .program = program,
      .allow_unknown_fields = options->allow_unknown_fields,
  };
  xrt_status status = read_container(&decoding, file);
  for (size_t i = 0; i < XRT_COUNT(steps) && status == XRT_OK; i++) status = steps[i](&decoding);
  if (status == XRT_OUT_OF_MEMORY && program->arena.hit_limit) {
    return xrt_fail(error, XRT_MALFORMED, "decoding it would take over %d times its size in memory",
                    BUDGET_PER_BYTE);
  }
  XRT_TRY(status);
  if (!program->info.missing || options->allow_missing) return XRT_OK;
  return xrt_fail(error, XRT_UNSUPPORTED, "%s", program->info.missing);
}

/* With a path the bytes are mapped from it, and otherwise copied from `source`. */
static xrt_status fill(xrt_program *program, const char *path, xrt_bytes source,
                       const xrt_program_options *options, xrt_error *error) {
  xrt_program_options known;
  XRT_TRY(xrt_options_read(options, &known, sizeof known, error));
  if (path) {
    XRT_TRY(xrt_file_map(path, &program->mapping, error));
    return decode(program, program->mapping, &known, error);
  }
  const char *copy = xrt_arena_string(&program->arena, source);
  if (!copy) return xrt_fail_memory(error);
  return decode(program, (xrt_bytes){(const uint8_t *)copy, source.size}, &known, error);
}

static xrt_status load(const char *path, xrt_bytes source, const xrt_program_options *options,
                       xrt_program **out_program, xrt_error *error) {
  xrt_program *program = calloc(1, sizeof *program);
  if (!program) return xrt_fail_memory(error);
  xrt_error attempt;
  xrt_status status = fill(program, path, source, options, &attempt);
  if (status == XRT_OK) {
    *out_program = program;
    return XRT_OK;
  }
  *error = attempt;
  if (path) xrt_error_prefix(error, "%s", path);
  xrt_program_destroy(program);
  return status;
}

xrt_status xrt_program_load(const char *path, const xrt_program_options *options, xrt_program **out_program,
                            xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_program, error);
  *out_program = NULL;
  XRT_REQUIRE(path, error);
  return load(path, (xrt_bytes){0}, options, out_program, error);
}

xrt_status xrt_program_load_bytes(const void *data, size_t size, const xrt_program_options *options,
                                  xrt_program **out_program, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_program, error);
  *out_program = NULL;
  if (size) XRT_REQUIRE(data, error);
  return load(NULL, (xrt_bytes){data, size}, options, out_program, error);
}

void xrt_program_destroy(xrt_program *program) {
  if (!program || !xrt_release(&program->references)) return;
  xrt_weight_store_release(program->weight_store);
  xrt_file_unmap(program->mapping);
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
