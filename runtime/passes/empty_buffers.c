#include "runtime/passes/empty_buffers.h"

#include "runtime/formats/wire.h"

/* Fields of BufferAssignmentProto and HloScheduleProto, and of the messages in them. */
enum { LOGICAL_BUFFERS = 1, ALLOCATIONS = 3 };
enum { BUFFER_ID = 1, BUFFER_DEFINED_AT = 3, LOCATION_INSTRUCTION_ID = 4 };
enum {
  ALLOCATION_INDEX = 1,
  ALLOCATION_ASSIGNED = 9,
  ASSIGNED_ID = 1,
  ASSIGNED_OFFSET = 2,
  ASSIGNED_SIZE = 3
};
enum { SEQUENCE_COMPUTATION_ID = 1, SEQUENCE_VALUE = 2, SEQUENCE_INSTRUCTION_IDS = 1 };

typedef struct {
  const xrt_program *program;
  xrt_arena *arena;
  xrt_map by_instruction, by_buffer; /* The address of each empty buffer's slice, by XLA's ids. */
} search;

static uint64_t number_in(xrt_bytes message, uint32_t number) {
  xrt_wire_field field;
  return xrt_wire_find(message, number, PB_WT_VARINT, &field) ? field.value : 0;
}

static bool list_instructions(search *s, const xrt_source_computation *computation, size_t *count) {
  if (computation->is_fusion || !(computation->features & XRT_SOURCE_CUSTOM_CALL)) return true;
  for (size_t i = 0; i < computation->instructions.count; i++) {
    xrt_bytes instruction = computation->instructions.items[i];
    if (!xrt_bytes_are(xrt_source_field(instruction, XRT_SOURCE_TARGET_FIELD), "AllocateBuffer")) continue;
    uint64_t id = number_in(instruction, xla_HloInstructionProto_id_tag);
    if (!xrt_map_object(&s->by_instruction, s->arena, XRT_KEY(id), sizeof(xrt_slice))) return false;
    ++*count;
  }
  return true;
}

static bool list_buffers(search *s) {
  xrt_bytes rest = s->program->source.buffer_assignment;
  for (xrt_wire_field field; xrt_wire_take_field(&rest, &field);) {
    if (field.number != LOGICAL_BUFFERS || field.type != PB_WT_STRING) continue;
    uint64_t id = number_in(field.bytes, BUFFER_ID);
    xrt_bytes location = xrt_wire_find_bytes(field.bytes, BUFFER_DEFINED_AT);
    uint64_t instruction = number_in(location, LOCATION_INSTRUCTION_ID);
    size_t address;
    if (!xrt_map_find(&s->by_instruction, XRT_KEY(instruction), &address)) continue;
    if (!xrt_map_intern_copy(&s->by_buffer, s->arena, XRT_KEY(id), &address)) return false;
  }
  return true;
}

static void locate_in_allocation(const search *s, xrt_bytes allocation) {
  uint64_t index = number_in(allocation, ALLOCATION_INDEX) + 1;
  if (!index || index >= s->program->allocation_count) return;
  const xrt_allocation *whole = &s->program->allocations[index];
  if (whole->kind != XRT_ALLOCATION_TEMPORARY && whole->kind != XRT_ALLOCATION_OUTPUT) return;
  for (xrt_wire_field field; xrt_wire_take_field(&allocation, &field);) {
    if (field.number != ALLOCATION_ASSIGNED || field.type != PB_WT_STRING) continue;
    uint64_t id = number_in(field.bytes, ASSIGNED_ID);
    uint64_t offset = number_in(field.bytes, ASSIGNED_OFFSET), size = number_in(field.bytes, ASSIGNED_SIZE);
    xrt_slice *slice = xrt_map_address(&s->by_buffer, XRT_KEY(id));
    if (slice && offset <= whole->size && size <= whole->size - offset) {
      *slice = (xrt_slice){offset, size, (uint32_t)index};
    }
  }
}

static bool list_in_order(const search *s, xrt_bytes ids, xrt_empty_buffer_list *list) {
  xrt_bytes rest = ids;
  uint64_t id;
  for (size_t step = 0; xrt_wire_take_varint(&rest, &id); step++) {
    xrt_slice *slice = xrt_map_address(&s->by_instruction, XRT_KEY(id));
    if (!slice || !slice->allocation) continue;
    xrt_empty_buffer *added = XRT_APPEND(s->arena, list->buffers, list->count);
    if (!added) return false;
    *added = (xrt_empty_buffer){*slice, step};
    *slice = (xrt_slice){0};
  }
  for (size_t step = 0; list->count && xrt_wire_take_varint(&ids, &id); step++) {
    if (!xrt_map_intern_copy(&list->steps, s->arena, XRT_KEY(id), &(size_t){step})) return false;
  }
  return true;
}

static bool find(search *s, xrt_empty_buffers *found) {
  const xrt_source *source = &s->program->source;
  for (size_t i = 0; i < source->computation_count; i++) {
    if (!list_instructions(s, &source->computations[i], &found->count)) return false;
  }
  if (!found->count) return true;
  found->lists = XRT_NEW(s->arena, xrt_empty_buffer_list, source->computation_count);
  if (!found->lists || !list_buffers(s)) return false;
  xrt_wire_field field;
  for (xrt_bytes rest = source->buffer_assignment; xrt_wire_take_field(&rest, &field);) {
    if (field.number == ALLOCATIONS && field.type == PB_WT_STRING) locate_in_allocation(s, field.bytes);
  }
  for (xrt_bytes rest = source->schedule; xrt_wire_take_field(&rest, &field);) {
    if (field.type != PB_WT_STRING) continue;
    const xrt_source_computation *computation =
        xrt_source_find_computation(source, (int64_t)number_in(field.bytes, SEQUENCE_COMPUTATION_ID));
    xrt_bytes ids =
        xrt_wire_find_bytes(xrt_wire_find_bytes(field.bytes, SEQUENCE_VALUE), SEQUENCE_INSTRUCTION_IDS);
    if (computation && !list_in_order(s, ids, &found->lists[computation - source->computations]))
      return false;
  }
  return true;
}

xrt_status xrt_empty_buffers_find(const xrt_program *program, xrt_arena *arena,
                                  xrt_empty_buffers *out_buffers, xrt_error *error) {
  *out_buffers = (xrt_empty_buffers){0};
  return find(&(search){program, arena}, out_buffers) ? XRT_OK : xrt_fail_memory(error);
}

bool xrt_empty_buffers_step_of(const xrt_empty_buffer_list *list, const xrt_source_instruction *instruction,
                               size_t *out_step) {
  if (!instruction || !list->count) return false;
  uint64_t id = number_in(instruction->bytes, xla_HloInstructionProto_id_tag);
  return xrt_map_find(&list->steps, XRT_KEY(id), out_step);
}
