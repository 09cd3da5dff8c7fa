#include "runtime/passes/fingerprint.h"

#include "runtime/formats/wire.h"

enum { MAX_DEPTH = 16 };

/* The fields of HloInstructionProto that only name or place it, or that are added in another form. */
enum {
  CONTROL_PREDECESSORS = 37,
  SHARDING = 40,
  FRONTEND_ATTRIBUTES = 68,
  STATISTICS = 82,
  ORIGINAL_VALUE = 88
};
static const uint32_t ignored_fields[] = {
    xla_HloInstructionProto_name_tag,
    xla_HloInstructionProto_metadata_tag,
    xla_HloInstructionProto_id_tag,
    xla_HloInstructionProto_operand_ids_tag,
    xla_HloInstructionProto_called_computation_ids_tag,
    XRT_SOURCE_CONFIG_FIELD,
    XRT_SOURCE_PAYLOAD_FIELD,
    CONTROL_PREDECESSORS,
    SHARDING,
    FRONTEND_ATTRIBUTES,
    STATISTICS,
    ORIGINAL_VALUE,
};

typedef struct {
  bool is_linked, has_digest;
  xrt_source_node *nodes;
  xrt_digest digest;
} computation_entry;

static xrt_status find_entry(xrt_fingerprints *known, const xrt_source_computation *computation,
                             computation_entry **out_entry) {
  uintptr_t key = (uintptr_t)computation;
  computation_entry *entry = *out_entry =
      xrt_map_object(&known->computations, known->arena, XRT_KEY(key), sizeof *entry);
  if (!entry) return xrt_fail_memory(known->error);
  if (entry->is_linked) return XRT_OK;
  entry->is_linked = true;
  return xrt_source_link(computation, known->arena, &entry->nodes, known->error);
}

static xrt_status add_node(xrt_fingerprints *known, const xrt_source_node *node, int depth,
                           xrt_digest *digest);

static xrt_status add_computation(xrt_fingerprints *known, const xrt_source_computation *computation,
                                  int depth, xrt_digest *digest) {
  computation_entry *entry = NULL;
  if (computation && depth < MAX_DEPTH) XRT_TRY(find_entry(known, computation, &entry));
  if (!entry || !entry->nodes) {
    xrt_digest_add_number(digest, (uintptr_t)known->source);
    xrt_digest_add_number(digest, (uintptr_t)computation);
    return XRT_OK;
  }
  bool is_new = !entry->has_digest;
  entry->has_digest = true;
  for (size_t i = 0; is_new && i < computation->instructions.count; i++) {
    const xrt_source_node *node = &entry->nodes[i];
    XRT_TRY(add_node(known, node, depth + 1, &entry->digest));
    xrt_digest_add(&entry->digest,
                   (xrt_bytes){(const uint8_t *)node->operands, node->operand_ids.count * sizeof(size_t)});
    xrt_digest_add_number(&entry->digest, node->id == computation->root_id);
  }
  xrt_digest_add_digest(digest, entry->digest);
  return XRT_OK;
}

static xrt_status add_node(xrt_fingerprints *known, const xrt_source_node *node, int depth,
                           xrt_digest *digest) {
  const xrt_source *source = &known->source->source;
  xrt_bytes rest = node->bytes, start = rest;
  for (xrt_wire_field field; xrt_wire_take_field(&rest, &field); start = rest) {
    size_t i = 0;
    while (i < XRT_COUNT(ignored_fields) && ignored_fields[i] != field.number) i++;
    if (i == XRT_COUNT(ignored_fields))
      xrt_digest_add(digest, (xrt_bytes){start.data, start.size - rest.size});
  }
  xrt_digest_add(digest, xrt_source_config(source, node->bytes));
  xrt_pb_numbers called = node->called_computation_ids;
  for (size_t i = 0; i < called.count; i++) {
    XRT_TRY(add_computation(known, xrt_source_find_computation(source, called.values[i]), depth, digest));
  }
  return XRT_OK;
}

static xrt_status describe(xrt_fingerprints *known, const xrt_thunk *thunk, xrt_digest *digest) {
  const xrt_source_instruction *instruction = thunk->instruction;
  computation_entry *entry = NULL;
  if (instruction && instruction->thunk_count == 1)
    XRT_TRY(find_entry(known, instruction->computation, &entry));
  xrt_digest_add(digest, xrt_bytes_of(thunk->kind->name));
  if (!entry || !entry->nodes) {
    xrt_digest_add_number(digest, (uintptr_t)thunk);
    return XRT_OK;
  }
  /* A flag such as xla_gpu_ftz changes the bits of a result. */
  xrt_digest_add(digest, known->source->source.flags);
  const xrt_source_node *node = &entry->nodes[instruction->place];
  for (size_t i = 0; i < node->operand_ids.count; i++) {
    xrt_digest_add(digest, entry->nodes[node->operands[i]].shape);
  }
  return add_node(known, node, 0, digest);
}

xrt_status xrt_thunk_digest(xrt_fingerprints *known, const xrt_thunk *original, xrt_digest *out_digest) {
  xrt_digest *digest = xrt_map_object(&known->thunks, known->arena, XRT_KEY(original->index), sizeof *digest);
  if (!digest) return xrt_fail_memory(known->error);
  if (!(digest->low | digest->high)) XRT_TRY(describe(known, original, digest));
  *out_digest = *digest;
  return XRT_OK;
}
