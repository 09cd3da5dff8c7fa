/* What thunks do with their operands, beyond what their messages say. A kernel's message only marks the
 * arguments that it may write. Its HLO instruction tells operands from results, and shows its other effects.
 */
#include "runtime/import/decoding.h"
#include "runtime/import/traffic.h"

static size_t count_arrays(const xrt_shape *shape) {
  if (!shape->is_tuple) return 1;
  size_t count = 0;
  for (size_t i = 0; i < shape->member_count; i++) count += count_arrays(&shape->members[i]);
  return count;
}

static bool is_dynamic(const xrt_shape *shape) {
  for (size_t i = 0; i < shape->member_count; i++) {
    if (is_dynamic(&shape->members[i])) return true;
  }
  return shape->is_dynamic;
}

/* Whether the arguments are the instruction's operands and then its results. XLA marks an operand as written
 * only if a result shares its buffer. */
static bool follows_instruction(const xrt_thunk *thunk, size_t operand_count, size_t result_count) {
  if (thunk->use_count != operand_count + result_count || thunk->use_count > XRT_MAX_ANALYZED_USES)
    return false;
  for (size_t i = 0; i < thunk->use_count; i++) {
    bool is_result = false;
    for (size_t j = operand_count; j < thunk->use_count; j++) {
      is_result |= xrt_slices_overlap(thunk->uses[i].decoded, thunk->uses[j].decoded);
    }
    if (is_result != (thunk->uses[i].access == XRT_WRITE)) return false;
  }
  return true;
}

/* Declares that the kernel may read whatever it writes. */
static xrt_status read_results(xrt_decoder *decoder, xrt_thunk *thunk) {
  for (size_t i = 0, count = thunk->use_count; i < count; i++) {
    xrt_use result = thunk->uses[i];
    if (result.access != XRT_WRITE || xrt_thunk_has_overlap(thunk, &thunk->uses[i], XRT_READ)) continue;
    xrt_use *added = XRT_APPEND(decoder->arena, thunk->uses, thunk->use_count);
    if (!added) return xrt_fail_memory(decoder->error);
    *added = result;
    added->access = XRT_READ;
  }
  return XRT_OK;
}

/* A kernel of unknown origin may be a scatter, or may keep state in its module. */
static void assume_features(xrt_thunk *thunk, unsigned features) {
  if (features & XRT_SOURCE_RNG_STATE) thunk->traits |= XRT_THUNK_ORDERED;
  /* The idle threads of XLA's scatters load an index before they check their bounds. */
  for (size_t i = 0; i < thunk->use_count && features & XRT_SOURCE_SCATTER; i++) {
    thunk->uses[i].is_overread = thunk->uses[i].access == XRT_READ;
  }
}

static xrt_status refine_kernel(xrt_decoding *decoding, xrt_thunk *thunk, xrt_arena *scratch) {
  const xrt_source *source = &decoding->program->source;
  xrt_error *error = decoding->decoder.error;
  if (!thunk->instruction) {
    if (source->entry) assume_features(thunk, XRT_SOURCE_SCATTER | XRT_SOURCE_RNG_STATE);
    return XRT_OK;
  }
  xrt_bytes bytes = thunk->instruction->bytes;
  unsigned features = xrt_source_features(source, bytes);
  assume_features(thunk, features);
  if (features & XRT_SOURCE_RNG_STATE || thunk->use_count > XRT_MAX_ANALYZED_USES) return XRT_OK;

  xrt_source_node instruction = {0};
  xrt_shape shape;
  if (!xrt_source_read_node(bytes, scratch, &instruction)) return xrt_fail_memory(error);
  xrt_status status = xrt_shape_decode(scratch, instruction.shape, &shape, error);
  if (status != XRT_OK) return status == XRT_OUT_OF_MEMORY ? status : XRT_OK;
  size_t operand_count = instruction.operand_ids.count;
  bool is_alone = thunk->instruction->thunk_count == 1;
  bool is_known = is_alone && follows_instruction(thunk, operand_count, count_arrays(&shape));
  for (size_t i = 0; i < operand_count && is_known; i++) thunk->uses[i].access = XRT_READ;

  if (features & XRT_SOURCE_CUSTOM_CALL || is_dynamic(&shape)) {
    bool has_aliases = xrt_source_field(bytes, XRT_SOURCE_ALIASING_FIELD).data != NULL;
    if (is_known || (is_alone && !has_aliases)) thunk->traits |= XRT_THUNK_PARTIAL;
    return XRT_OK;
  }
  thunk->traits |= XRT_THUNK_PURE;
  bool is_fusion = xrt_bytes_are(instruction.opcode, "fusion");
  if (is_known && is_fusion && features & XRT_SOURCE_SLICE) {
    XRT_TRY(xrt_estimate_traffic(xrt_source_callee(source, bytes, 0), thunk, operand_count, scratch, error));
  }
  bool writes_all = is_known && is_fusion && !(features & (XRT_SOURCE_SCATTER | XRT_SOURCE_SORT));
  return writes_all ? XRT_OK : read_results(&decoding->decoder, thunk);
}

xrt_status xrt_refine_operands(xrt_decoding *decoding) {
  const xrt_program *program = decoding->program;
  for (size_t i = 0; i < program->thunk_count; i++) {
    const xrt_thunk *thunk = program->thunks[i];
    if (thunk->instruction && !thunk->child_count && thunk->use_count) thunk->instruction->thunk_count++;
  }
  xrt_arena scratch = {.limit = program->arena.limit};
  xrt_status status = XRT_OK;
  for (size_t i = 0; i < program->thunk_count && status == XRT_OK; i++) {
    enum { SCRATCH_BYTES = 256 << 10 };
    if (scratch.total > SCRATCH_BYTES) {
      xrt_arena_free(&scratch);
      scratch = (xrt_arena){.limit = program->arena.limit};
    }
    xrt_thunk *thunk = program->thunks[i];
    if (thunk->traits & XRT_THUNK_KERNEL) status = refine_kernel(decoding, thunk, &scratch);
    xrt_thunk_find_overwrites(thunk);
  }
  xrt_arena_free(&scratch);
  return status;
}
