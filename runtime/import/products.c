/* Finds the products that XLA is known to miscompile.
 *
 * The tensor cores' instruction for int8 contracts 32 elements at a time. Given a shorter tile, Triton fills
 * the instruction's registers by repeating the tile, and so adds each term twice. XLA chooses a tile of 16
 * when it has no GPU to tune on. */
#include <jansson.h>
#include <stdlib.h>

#include "runtime/formats/wire.h"
#include "runtime/import/decoding.h"

enum { INT8_DEPTH = 32, FIRST_GPU_WITH_THAT_DEPTH = 8 };

/* A number in an instruction's configuration, or 0. `path` ends with NULL, and takes a list's first element
 * on the way; if it leads to a list, `place` picks from that. */
static long long number_at(const xrt_source *source, xrt_bytes instruction, const char *const *path,
                           size_t place) {
  xrt_bytes text = xrt_source_config(source, instruction);
  json_t *root = text.size ? json_loadb((const char *)text.data, text.size, 0, NULL) : NULL;
  const json_t *at = root;
  for (; *path; path++) at = json_object_get(json_is_array(at) ? json_array_get(at, 0) : at, *path);
  if (json_is_array(at)) at = json_array_get(at, place);
  /* Protobuf writes 64-bit numbers as strings. */
  long long number = json_is_string(at) ? strtoll(json_string_value(at), NULL, 10) : json_integer_value(at);
  json_decref(root);
  return number;
}

/* Releases keep it on the dot, on a fusion that computes its left operand, or on the whole fusion. */
static long long contraction_tile(const xrt_source *source, xrt_bytes fusion, const xrt_source_node *dot,
                                  const xrt_source_node *left) {
  static const char *const on_dot[] = {"sizes", NULL};
  static const char *const on_operand[] = {"fusion_backend_config", "block_level_fusion_config",
                                           "output_tiles", "sizes", NULL};
  static const char *const on_fusion[] = {"fusion_backend_config", "triton_gemm_config", "block_k", NULL};
  xrt_bytes dimensions = xrt_source_field(dot->bytes, xla_HloInstructionProto_dot_dimension_numbers_tag);
  xrt_bytes list = xrt_wire_find_bytes(dimensions, xla_DotDimensionNumbers_lhs_contracting_dimensions_tag);
  uint64_t contracted;
  if (!xrt_wire_take_varint(&list, &contracted) || list.size) return 0;
  long long tile = number_at(source, dot->bytes, on_dot, 0);
  if (!tile) tile = number_at(source, left->bytes, on_operand, (size_t)contracted);
  return tile ? tile : number_at(source, fusion, on_fusion, 0);
}

static xrt_status check_fusion(xrt_decoding *decoding, const xrt_thunk *thunk, xrt_arena *scratch) {
  const xrt_source *source = &decoding->program->source;
  xrt_bytes fusion = thunk->instruction->bytes;
  const xrt_source_computation *fused = xrt_source_callee(source, fusion, 0);
  xrt_source_node *nodes = NULL;
  if (fused) XRT_TRY(xrt_source_link(fused, scratch, &nodes, decoding->decoder.error));
  for (size_t i = 0; nodes && i < fused->instructions.count; i++) {
    const xrt_source_node *dot = &nodes[i];
    if (!xrt_bytes_are(dot->opcode, "dot") || dot->operand_ids.count != 2) continue;
    const xrt_source_node *left = &nodes[dot->operands[0]], *right = &nodes[dot->operands[1]];
    if (xrt_shape_peek_type(left->shape) != XRT_TYPE_S8 || xrt_shape_peek_type(right->shape) != XRT_TYPE_S8 ||
        xrt_shape_peek_type(dot->shape) != XRT_TYPE_S32) {
      continue;
    }
    long long tile = contraction_tile(source, fusion, dot, left);
    if (tile <= 0 || tile >= INT8_DEPTH) continue;
    return xrt_decode_missing(
        &decoding->decoder,
        "a right kernel for the int8 product %.80s: XLA gave Triton a tile of depth %lld, "
        "which adds each term more than once; compile with "
        "xla_gpu_enable_triton_gemm=false, or on a GPU",
        thunk->annotation, tile);
  }
  return XRT_OK;
}

xrt_status xrt_check_products(xrt_decoding *decoding) {
  const xrt_program *program = decoding->program;
  if (program->info.compute_major < FIRST_GPU_WITH_THAT_DEPTH) return XRT_OK;
  for (size_t i = 0; i < program->thunk_count; i++) {
    const xrt_thunk *thunk = program->thunks[i];
    if (!(thunk->traits & XRT_THUNK_KERNEL) || !thunk->instruction ||
        !(xrt_source_features(&program->source, thunk->instruction->bytes) & XRT_SOURCE_DOT)) {
      continue;
    }
    xrt_arena scratch = {.limit = program->arena.limit};
    xrt_status status = check_fusion(decoding, thunk, &scratch);
    xrt_arena_free(&scratch);
    XRT_TRY(status);
  }
  return XRT_OK;
}
