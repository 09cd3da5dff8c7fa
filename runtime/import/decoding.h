/* The state of one load, shared by the files that turn a GpuExecutableProto into a program. */
#pragma once

#include "proto/executable.pb.h"
#include "runtime/base/map.h"
#include "runtime/ir/program.h"
#include "runtime/thunk/decoder.h"

/* The thunk being decoded. */
typedef struct xrt_frame {
  xrt_thunk *thunk;
  const xrt_allocation_table *table;
  uint32_t depth;
  bool lacks_something;
} xrt_frame;

typedef struct {
  xrt_decoder decoder; /* First, so that thunks' calls find the rest. */
  xrt_program *program;
  xla_GpuExecutableProto proto;
  bool allow_unknown_fields;
  bool may_have_old_cases;
  size_t xla_allocation_count;
  xrt_frame *frame;
  size_t hlo_searches;
  xrt_map calls_allowing_tf32;
  bool has_read_precisions;

  xrt_map streams, events, modules, shares, dnn_graphs, missing_texts;
  const char **missing;
  size_t missing_count;
  const char **libraries;

  /* Copies that run before and after the file's thunks. */
  struct xrt_transfer {
    uint32_t to, from;
    bool is_after;
  } * transfers;
  size_t transfer_count;
} xrt_decoding;

static inline xrt_decoding *xrt_decoding_of(const xrt_decoder *decoder) {
  return (xrt_decoding *)decoder;
}

/* The steps of a load, in order. */
xrt_status xrt_read_target(xrt_decoding *decoding);
xrt_status xrt_read_allocations(xrt_decoding *decoding);
xrt_status xrt_read_signature(xrt_decoding *decoding);
xrt_status xrt_read_own_module(xrt_decoding *decoding);
xrt_status xrt_read_thunks(xrt_decoding *decoding);
xrt_status xrt_refine_operands(xrt_decoding *decoding);
xrt_status xrt_check_products(xrt_decoding *decoding);
xrt_status xrt_read_constants(xrt_decoding *decoding);
xrt_status xrt_protect_inputs(xrt_decoding *decoding);
xrt_status xrt_add_transfers(xrt_decoding *decoding);
xrt_status xrt_report_missing(xrt_decoding *decoding);
xrt_status xrt_shardings_decode(xrt_program *program, xrt_error *error);

/* The folder legacy/ holds what only files from JAX 0.9 need. */

/* JAX 0.9.0 numbers cases 41 to 48 one lower, and nothing but their contents says so. */
uint32_t xrt_legacy_case_number(uint32_t number, xrt_bytes payload);

/* Its CUB sorts and its collectives also have other messages, which xrt does not read. */
bool xrt_legacy_case_is_unreadable(uint32_t number, bool is_renumbered, xrt_bytes payload);

static inline xrt_status xrt_add_allocation(xrt_decoding *decoding, xrt_allocation allocation,
                                            uint32_t *out_index) {
  return xrt_program_add_allocation(decoding->program, allocation, out_index, decoding->decoder.error);
}
