/* A small evaluator of HLO, for host computations and slice offsets.
 *
 * Every instruction has a fixed place in one array of cells, so evaluating allocates nothing. A tuple is its
 * leaves, one after another. */
#pragma once

#include "proto/hlo.pb.h"
#include "runtime/thunk/decoder.h"
#include "thunks/support/hlo/cell.h"

typedef struct xrt_instruction xrt_instruction;

typedef struct {
  xrt_instruction **instructions; /* Operands first. */
  size_t count;
  const xrt_instruction **parameters;
  size_t parameter_count;
  const xrt_instruction *root;
  double cost; /* Roughly, in operations on cells. */
  uint32_t depth;
} xrt_computation;

struct xrt_instruction {
  void (*evaluate)(const xrt_instruction *instruction, xrt_cell *cells); /* NULL for a parameter. */
  xrt_shape shape;
  size_t at, size; /* In cells. */
  const xrt_instruction **operands;
  size_t operand_count;
  const xrt_computation *called;
  const void *data;
  double cost;
};

typedef struct {
  const xrt_computation *entry; /* NULL if something is missing, which has been reported. */
  size_t cell_count;
} xrt_hlo_module;

/* Checks every instruction against its operands, so that evaluating cannot fail. `remedy` ends the report of
 * a missing operation. */
xrt_status xrt_hlo_decode(xrt_decoder *decoder, xrt_bytes module, const char *remedy,
                          xrt_hlo_module *out_module);
void xrt_hlo_evaluate(const xrt_computation *computation, xrt_cell *cells);

/* ---- For the files that define operations ---- */

/* Checks the instruction and sets its `evaluate`. Gives XRT_UNSUPPORTED, with no message, for a missing form.
 */
typedef xrt_status xrt_operation_decoder(xrt_decoder *decoder, const xla_HloInstructionProto *proto,
                                         xrt_instruction *instruction);

/* Each gives XRT_UNSUPPORTED for the operations of the others. */
xrt_operation_decoder xrt_hlo_decode_elementwise, xrt_hlo_decode_movement, xrt_hlo_decode_contraction;

#define xrt_hlo_require(decoder, proto, condition)                                        \
  ((condition) ? XRT_OK                                                                   \
               : xrt_malformed(decoder, "HLO instruction %.*s does not fit its operands", \
                               XRT_BYTES_ARGS((proto)->name)))

size_t xrt_hlo_size_of(const xrt_shape *shape);
/* Layouts aside. */
bool xrt_hlo_shapes_match(const xrt_shape *a, const xrt_shape *b);
void xrt_hlo_row_major_strides(const xrt_shape *shape, int64_t *out_strides);
