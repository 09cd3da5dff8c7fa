/* An index of the HLO module that a program was compiled from. Instructions stay encoded until needed. */
#pragma once

#include "proto/hlo.pb.h"
#include "runtime/base/map.h"

/* What a computation holds, itself or in the fusions that it calls. */
typedef enum {
  XRT_SOURCE_SCATTER = 1 << 0,
  XRT_SOURCE_SORT = 1 << 1,
  XRT_SOURCE_RNG_STATE = 1 << 2,
  XRT_SOURCE_CUSTOM_CALL = 1 << 3,
  XRT_SOURCE_SLICE = 1 << 4, /* Any operation that touches only part of an array. */
  XRT_SOURCE_DOT = 1 << 5,
} xrt_source_feature;

/* Fields of HloInstructionProto that are read without decoding the rest. */
enum {
  XRT_SOURCE_TARGET_FIELD = 28,
  XRT_SOURCE_CONFIG_FIELD = 43,
  XRT_SOURCE_ALIASING_FIELD = 74,
  XRT_SOURCE_PAYLOAD_FIELD = 99
};

typedef struct {
  xrt_pb_list instructions; /* Each comes after its operands. */
  int64_t id, root_id;
  bool is_fusion;
  unsigned features;
} xrt_source_computation;

/* An instruction outside the fusions. */
typedef struct xrt_source_instruction {
  xrt_bytes bytes;
  const xrt_source_computation *computation;
  size_t place;       /* In the computation. */
  size_t thunk_count; /* Of the thunks without children that are named after it. */
} xrt_source_instruction;

typedef struct {
  xrt_source_computation *computations; /* Each comes after those that it calls. */
  size_t computation_count;
  const xrt_source_computation *entry; /* NULL if the file has no module. */
  xrt_map by_id, by_name;
  xrt_pb_list payloads;
  xrt_bytes schedule, buffer_assignment; /* Either may be empty. */
  xrt_bytes flags;                       /* The DebugOptions that it was compiled with. */
} xrt_source;

/* The outline of an instruction, with the places of its operands in its computation. */
typedef struct {
  xrt_bytes bytes, opcode, shape;
  int64_t id, parameter_number;
  xrt_pb_numbers operand_ids, called_computation_ids;
  size_t *operands;
} xrt_source_node;

xrt_status xrt_source_read(xrt_bytes module_with_config, xrt_arena *arena, xrt_source *out_source,
                           xrt_error *error);

/* These give NULL if there is none. */
xrt_source_instruction *xrt_source_find_instruction(const xrt_source *source, xrt_bytes name);
const xrt_source_computation *xrt_source_find_computation(const xrt_source *source, int64_t id);
const xrt_source_computation *xrt_source_callee(const xrt_source *source, xrt_bytes instruction,
                                                size_t number);

/* A string or message among an instruction's fields; no data if it is absent. */
xrt_bytes xrt_source_field(xrt_bytes instruction, uint32_t number);
bool xrt_source_has_opcode(xrt_bytes instruction, const char *opcode);
/* Those of an instruction and of the computation that it fuses. */
unsigned xrt_source_features(const xrt_source *source, xrt_bytes instruction);
/* An instruction's backend configuration, which later releases keep in a table of the module. */
xrt_bytes xrt_source_config(const xrt_source *source, xrt_bytes instruction);

/* Fills a zeroed node, but for its operands' places. False when out of memory. */
bool xrt_source_read_node(xrt_bytes bytes, xrt_arena *arena, xrt_source_node *node);
/* Decodes each of a computation's instructions. Gives NULL if one of them lacks an operand. */
xrt_status xrt_source_link(const xrt_source_computation *computation, xrt_arena *arena,
                           xrt_source_node **out_nodes, xrt_error *error);
