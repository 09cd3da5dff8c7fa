/* Gives each value a place in the register file. PTX has thousands of registers that live for a few
 * instructions; those that stay within a basic block share places, which keeps a warp in the host's cache. */
#include "emulator/ptx/decode/state.h"

typedef struct {
  uint32_t block; /* of its first use, from 1 */
  uint32_t last_use;
  uint32_t offset;
  bool is_permanent;
} lifetime;

typedef struct {
  ptx_decoder *d;
  lifetime *lifetimes;
  PTX_ARRAY(uint32_t) vacant[2]; /* offsets, by is_wide */
  PTX_ARRAY(ptx_preset) presets;
} allocator;

static size_t operand_count(const ptx_instruction *in) {
  return MAX_OPERANDS + 1 + in->list_count;
}

static uint32_t *operand_at(ptx_instruction *in, size_t index) {
  if (index < MAX_OPERANDS) return &in->operands[index];
  return index == MAX_OPERANDS ? &in->guard : &in->list[index - MAX_OPERANDS - 1];
}

static bool *find_block_starts(ptx_decoder *d) {
  bool *starts = ptx_allocate(&d->scratch, d->code.count + 1);
  starts[0] = true;
  for (size_t i = 0; i < d->code.count; i++) {
    const ptx_instruction *in = &d->code.items[i];
    if (in->flow == FLOW_BRANCH) starts[(ptrdiff_t)i + in->offset] = true;
    if (in->flow == FLOW_BRANCH || in->flow >= FLOW_CALL) starts[i + 1] = true;
  }
  return starts;
}

static void note_use(allocator *a, ptx_value operand, uint32_t position, uint32_t block) {
  const ptx_value value = operand & ~WRITTEN;
  lifetime *life = &a->lifetimes[value];
  if (!life->block) {
    const bool is_overwritten = operand & WRITTEN && !a->d->code.items[position].guard;
    life->block = block;
    life->is_permanent = !is_overwritten && a->d->values.items[value].kind != VALUE_TEMPORARY;
  }
  life->is_permanent |= life->block != block;
  life->last_use = position;
}

static void measure_lifetimes(allocator *a) {
  const bool *starts = find_block_starts(a->d);
  for (uint32_t position = 0, block = 0; position < a->d->code.count; position++) {
    ptx_instruction *in = &a->d->code.items[position];
    block += starts[position];
    for (int writes = 0; writes < 2; writes++) { /* an instruction reads before it writes */
      for (size_t i = 0; i < operand_count(in); i++) {
        const ptx_value operand = *operand_at(in, i);
        if (operand && (operand >= WRITTEN) == writes) note_use(a, operand, position, block);
      }
    }
  }
}

static void place(allocator *a, ptx_value value) {
  ptx_program *program = &a->d->program;
  const ptx_value_info *info = &a->d->values.items[value];
  lifetime *life = &a->lifetimes[value];
  if (!life->is_permanent && a->vacant[info->is_wide].count) {
    life->offset = a->vacant[info->is_wide].items[--a->vacant[info->is_wide].count];
    return;
  }
  life->offset = program->register_bytes;
  program->register_bytes += WARP_SIZE * (info->is_wide ? 8 : 4);
  if (info->kind != VALUE_PRESET) return;
  const uint64_t bits = info->bits + (info->follows_static_shared ? program->dynamic_shared_address : 0);
  *PTX_PUSH(&a->d->scratch, a->presets) =
      (ptx_preset){.offset = life->offset, .is_wide = info->is_wide, .special = info->special, .bits = bits};
}

/* Places are vacated only after the instruction, so a result never overlaps another value that it reads. */
static void place_operands(allocator *a, uint32_t position) {
  ptx_instruction *in = &a->d->code.items[position];
  for (size_t i = 0; i < operand_count(in); i++) {
    const ptx_value value = *operand_at(in, i) & ~WRITTEN;
    if (value && !a->lifetimes[value].offset) place(a, value);
  }
  for (size_t i = 0; i < operand_count(in); i++) {
    const ptx_value value = *operand_at(in, i) & ~WRITTEN;
    lifetime *life = &a->lifetimes[value];
    *operand_at(in, i) = life->offset;
    if (!value || life->is_permanent || life->last_use != position) continue;
    life->last_use = UINT32_MAX;
    *PTX_PUSH(&a->d->scratch, a->vacant[ptx_is_wide(a->d, value)]) = life->offset;
  }
}

void ptx_allocate_registers(ptx_decoder *d) {
  allocator a = {d, ptx_allocate(&d->scratch, d->values.count * sizeof *a.lifetimes)};
  d->program.register_bytes = WARP_SIZE * sizeof(uint64_t); /* SCRATCH_REGISTER */
  measure_lifetimes(&a);
  for (uint32_t position = 0; position < d->code.count; position++) place_operands(&a, position);
  d->program.presets =
      ptx_duplicate(&d->module->pool, a.presets.items, a.presets.count * sizeof *a.presets.items);
  d->program.preset_count = (uint32_t)a.presets.count;
}
