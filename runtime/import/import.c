#include "runtime/import/import.h"

#include "runtime/formats/unwrap.h"
#include "runtime/import/decoding.h"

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
  XRT_TRY(xrt_source_read(program->hlo_module_with_config, &program->arena, &program->source, error));
  program->source.buffer_assignment = proto->buffer_assignment;
  return XRT_OK;
}

static xrt_status read_shardings(xrt_decoding *decoding) {
  return xrt_shardings_decode(decoding->program, decoding->decoder.error);
}

xrt_status xrt_import(xrt_program *program, xrt_bytes file, const xrt_program_options *options,
                      xrt_error *error) {
  static xrt_status (*const steps[])(xrt_decoding *) = {
      xrt_read_target,    xrt_read_allocations, xrt_read_signature, xrt_read_own_module,
      xrt_read_thunks,    xrt_refine_operands,  xrt_check_products, xrt_read_constants,
      xrt_protect_inputs, xrt_add_transfers,    xrt_report_missing, read_shardings,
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
