/* A collective that XLA compiled into a kernel, which meets those of the other ranks in peer memory. */
#include "thunks/kernel/kernel.h"
#include "thunks/collective/collective.h"

enum { MAX_ARGUMENTS = 256, MAX_SCRATCH_BUFFERS = 64 };

/* XLA writes these, its C++ enumerators, where the schema has a KernelArgTypeProto, which starts at 1. */
typedef enum { INPUT, OUTPUT, RANK, INVOCATION_COUNT, SCRATCH, ARGUMENT_TYPE_COUNT } argument_type;

typedef struct {
  argument_type type;
  size_t index;
} argument;

typedef struct {
  xrt_kernel code; /* Each parameter has 8 bytes. */
  argument *arguments;
  size_t argument_count;
  xrt_peer_buffer *scratch;
  size_t scratch_count;
  uint32_t increment;
  bool copies_input; /* Into the second scratch buffer. */
} peer_kernel;

typedef struct {
  const xrt_collective_call *call;
  uint32_t invocations;
  uint64_t *values;
  void **parameters;
} prepared_kernel;

static xrt_status decode_scratch(xrt_decoder *decoder, xrt_pb_list specs, const xrt_collective *collective) {
  peer_kernel *kernel = collective->details;
  if (!specs.count || specs.count > MAX_SCRATCH_BUFFERS || !collective->grouping->common_size) {
    return xrt_malformed(decoder, "it has %zu scratch buffers, or groups of several sizes", specs.count);
  }
  kernel->scratch = XRT_NEW(decoder->arena, xrt_peer_buffer, specs.count);
  if (!kernel->scratch) return xrt_fail_memory(decoder->error);
  for (; kernel->scratch_count < specs.count; kernel->scratch_count++) {
    xla_ScratchBufferSpecProto spec = {0};
    xrt_peer_buffer *buffer = &kernel->scratch[kernel->scratch_count];
    XRT_TRY(XRT_DECODE(decoder, specs.items[kernel->scratch_count], xla_ScratchBufferSpecProto, &spec));
    if (spec.requires_multimem) return xrt_peers_refuse(decoder->error, "multicast memory");
    uint64_t size = XRT_MIN((uint64_t)spec.size_bytes, UINT64_MAX / 2) * (spec.should_double_buffer ? 2 : 1);
    XRT_TRY(xrt_peers_reserve(decoder, collective->table, collective->grouping, size, buffer));
    buffer->holds_flags = spec.should_memzero;
  }
  return XRT_OK;
}

static xrt_status check_are_private(xrt_decoder *decoder, xrt_pb_list specs) {
  for (size_t i = 0; i < specs.count; i++) {
    xla_IoBufferSpecProto spec = {0};
    XRT_TRY(XRT_DECODE(decoder, specs.items[i], xla_IoBufferSpecProto, &spec));
    if (spec.requires_multimem || spec.symmetric_memory_type) {
      return xrt_peers_refuse(decoder->error, "operands in symmetric memory");
    }
  }
  return XRT_OK;
}

static xrt_status decode_arguments(xrt_decoder *decoder, xrt_pb_list list, const xrt_collective *collective) {
  peer_kernel *kernel = collective->details;
  if (list.count > MAX_ARGUMENTS) return xrt_malformed(decoder, "it has %zu arguments", list.count);
  kernel->arguments = XRT_NEW(decoder->arena, argument, list.count);
  if (!kernel->arguments) return xrt_fail_memory(decoder->error);
  for (size_t i = 0; i < list.count; i++) {
    xla_KernelArgDescriptorProto proto = {0};
    XRT_TRY(XRT_DECODE(decoder, list.items[i], xla_KernelArgDescriptorProto, &proto));
    argument *next = &kernel->arguments[kernel->argument_count++];
    *next = (argument){(argument_type)proto.type, (size_t)proto.index};
    if ((size_t)next->type >= ARGUMENT_TYPE_COUNT)
      return xrt_peers_refuse(decoder->error, "an unknown kind of argument");
    size_t limit = next->type == SCRATCH ? kernel->scratch_count : collective->operand_count;
    if (next->index >= limit) return xrt_malformed(decoder, "argument %zu is a buffer that it lacks", i);
  }
  return XRT_OK;
}

static xrt_status decode_spec(xrt_decoder *decoder, const xla_CollectiveKernelSpecProto *spec,
                              xrt_thunk *thunk, const xrt_collective *collective) {
  peer_kernel *kernel = collective->details;
  XRT_TRY(check_are_private(decoder, spec->input_buffer_specs));
  XRT_TRY(check_are_private(decoder, spec->output_buffer_specs));
  XRT_TRY(decode_scratch(decoder, spec->scratch_buffers, collective));
  XRT_TRY(decode_arguments(decoder, spec->argument_descriptors, collective));
  /* From JAX 0.12 the kernel keeps the count in its flags. */
  if (!spec->device_sync_count) {
    kernel->increment = (uint32_t)spec->invocation_count_increment;
    thunk->traits |= XRT_THUNK_PER_LAUNCH;
  }
  kernel->copies_input = spec->copy_input_to_scratch;
  if (kernel->copies_input && (!collective->operand_count || kernel->scratch_count < 2 ||
                               kernel->scratch[1].size < collective->operands->size)) {
    return xrt_malformed(decoder, "its input does not fit its scratch buffer");
  }
  return XRT_OK;
}

static xrt_status decode_code(xrt_decoder *decoder, const xla_CollectiveKernelThunkProto *proto,
                              peer_kernel *kernel) {
  xrt_kernel *code = &kernel->code;
  code->parameters = XRT_NEW(decoder->arena, xrt_parameter, kernel->argument_count);
  if (!code->parameters) return xrt_fail_memory(decoder->error);
  for (; code->parameter_count < kernel->argument_count; code->parameter_count++) {
    code->parameters[code->parameter_count].data.size = sizeof(uint64_t);
  }
  if (proto->cubin.size) XRT_TRY(xrt_decode_module(decoder, proto->cubin, false, &code->module));
  /* It follows a fill, so it cannot overlap its predecessor as use_pdl allows. */
  xrt_kernel_fields fields = {.name = proto->kernel_name,
                              .grid = &proto->launch_dimensions.block_counts.coordinates,
                              .block = &proto->launch_dimensions.thread_counts_per_block.coordinates,
                              .shared_bytes = proto->shmem_bytes};
  return xrt_kernel_read_launch(decoder, &fields, code);
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CollectiveKernelThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CollectiveKernelThunkProto, &proto));
  xrt_collective_fields fields = {&proto.collective_config, proto.buffers};
  if (!proto.has_kernel_spec) {
    /* Through JAX 0.10 it is an all-reduce that states its reduction. */
    fields.reduction = proto.reduction_kind;
    return xrt_all_reduce_decode(decoder, thunk, &fields);
  }
  xrt_collective *collective = NULL;
  XRT_TRY(xrt_collective_decode(decoder, thunk, &fields, &collective));
  peer_kernel *kernel = collective->details = XRT_NEW(decoder->arena, peer_kernel, 1);
  if (!kernel) return xrt_fail_memory(decoder->error);
  XRT_TRY(decode_spec(decoder, &proto.kernel_spec, thunk, collective));
  return decode_code(decoder, &proto, kernel);
}

static const peer_kernel *kernel_of(const xrt_thunk *thunk) {
  return ((const xrt_collective *)thunk->data)->details;
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  XRT_TRY(xrt_collective_load(loader, thunk, out_state));
  xrt_thunk plain = {.data = &kernel_of(thunk)->code};
  return xrt_kernel_load(loader, &plain, out_state);
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const peer_kernel *kernel = kernel_of(thunk);
  void *call = NULL;
  XRT_TRY(xrt_collective_prepare(preparer, thunk, loaded, &call));
  XRT_THUNK_STATE(preparer, out_state, prepared_kernel, state);
  *state = (prepared_kernel){call, 0, XRT_NEW(&preparer->scope->arena, uint64_t, kernel->argument_count),
                             XRT_NEW(&preparer->scope->arena, void *, kernel->argument_count)};
  if (!state->values || !state->parameters) return xrt_fail_memory(preparer->error);
  for (size_t i = 0; i < kernel->argument_count; i++) state->parameters[i] = &state->values[i];
  for (size_t i = 0; i < kernel->scratch_count; i++) {
    XRT_TRY(xrt_peers_share(preparer, state->call->world->peers, state->call->collective->grouping,
                            &kernel->scratch[i]));
  }
  return XRT_OK;
}

/* The kernel reads the low half of those that have 32 bits. */
static uint64_t value_of(const xrt_run *run, const prepared_kernel *state, argument wanted) {
  const xrt_collective *collective = state->call->collective;
  const peer_kernel *kernel = collective->details;
  switch (wanted.type) {
    case INPUT:
      return xrt_address(run, collective->operands[wanted.index].source);
    case OUTPUT:
      return xrt_address(run, collective->operands[wanted.index].destination);
    case RANK:
      return state->call->group_rank.position;
    case INVOCATION_COUNT:
      return state->invocations;
    default:
      return xrt_peers_base(state->call->world->peers) + kernel->scratch[wanted.index].table_offset;
  }
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const peer_kernel *kernel = kernel_of(thunk);
  prepared_kernel *state = xrt_prepared(run, thunk);
  XRT_TRY(xrt_collective_begin(run, state->call));
  if (kernel->copies_input) {
    const xrt_collective_operand *input = state->call->collective->operands;
    XRT_TRY(xrt_run_copy(run, XRT_DEVICE_TO_DEVICE,
                         xrt_peers_base(state->call->world->peers) + kernel->scratch[1].offset,
                         xrt_address(run, input->source), input->size));
  }
  if (run->is_launching) state->invocations += kernel->increment;
  for (size_t i = 0; i < kernel->argument_count; i++)
    state->values[i] = value_of(run, state, kernel->arguments[i]);
  xrt_launch launch = kernel->code.launch;
  launch.function = (CUfunction)xrt_loaded(run, thunk);
  launch.parameters = state->parameters;
  launch.values = (xrt_bytes){(const uint8_t *)state->values, kernel->argument_count * sizeof *state->values};
  return xrt_run_launch(run, &launch);
}

const xrt_thunk_kind xrt_collective_kernel_thunk = {.name = "collective_kernel",
                                                    .traits = XRT_THUNK_ORDERED | XRT_THUNK_OWN_STREAM,
                                                    .decode = decode,
                                                    .load = load,
                                                    .prepare = prepare,
                                                    .enqueue = enqueue};
