/* A cuDNN graph that XLA compiled, such as attention. Its plan is machine code, trusted as kernels are. */
#include "proto/dnn.pb.h"
#include "runtime/thunk/decoder.h"
#include "runtime/thunk/run.h"
#include "thunks/dnn/frontend.h"
#include "thunks/dnn/graph.h"
#include "thunks/dnn/saved_graph.h"

/* What the frontend declares for every tensor, and how far XLA moves dropout's offset for each run. */
enum { TENSOR_ALIGNMENT = 16, DROPOUT_STEP = 16 };

typedef struct {
  xrt_slice slice;
  bool is_zeroed;
} argument;

typedef struct {
  xrt_frontend_graph graph;
  argument *arguments; /* The last may be the workspace. */
  size_t argument_count;
  bool has_workspace, has_dropout;
  int64_t dropout_seed;
} compiled_graph;

static xrt_status read_arguments(xrt_decoder *decoder, const xla_CudnnThunkProto *proto,
                                 compiled_graph *self) {
  size_t count = self->argument_count = proto->args.count;
  if (count < 1 || count > XRT_FRONTEND_MAX_TENSORS || proto->output_args.count != count) {
    return xrt_malformed(decoder, "it has %zu arguments, and says of %zu whether they are written", count,
                         proto->output_args.count);
  }
  self->arguments = XRT_NEW(decoder->arena, argument, count);
  if (!self->arguments) return xrt_fail_memory(decoder->error);
  for (size_t i = 0; i < count; i++) {
    xrt_slice *slice = &self->arguments[i].slice;
    bool is_output = proto->output_args.values[i];
    xrt_shape shape;
    XRT_TRY(xrt_decode_shaped(decoder, proto->args.items[i],
                              is_output || i == count - 1 ? XRT_WRITE : XRT_READ, slice, &shape));
    if (slice->size && xrt_decode_alignment_of(decoder, *slice) < TENSOR_ALIGNMENT) {
      return xrt_malformed(decoder, "argument %zu is not aligned to %d bytes", i, TENSOR_ALIGNMENT);
    }
    self->has_workspace = i == count - 1 && shape.type == XRT_TYPE_U8;
    if (self->has_workspace) XRT_TRY(xrt_decode_workspace(decoder, *slice));
    self->arguments[i].is_zeroed = is_output && proto->should_memzero;
  }
  return XRT_OK;
}

/* target_device names the GPU that a plan was made for. So does the plan, and cuDNN judges whether it fits.
 */
static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CudnnThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CudnnThunkProto, &proto));
  xrt_bytes serialized = xrt_decode_dnn_graph(decoder, proto.fingerprint);
  if (!serialized.size) {
    return xrt_decode_missing(
        decoder,
        "the cuDNN graph of a cudnn thunk, which XLA by default leaves out when it compiles with no "
        "GPU; compile with xrt.export, or on a machine with the GPU");
  }
  XRT_THUNK_DATA(decoder, thunk, compiled_graph, self);
  XRT_TRY(xrt_frontend_graph_read(decoder->arena, serialized, &self->graph, decoder->error));
  XRT_TRY(read_arguments(decoder, &proto, self));
  /* With sequence lengths, cuDNN does not promise to write the rows beyond them. */
  xrt_bytes plan = self->graph.plan;
  if (!proto.should_memzero && memmem(plan.data, plan.size, "\"mOverride\"", strlen("\"mOverride\"")))
    thunk->traits |= XRT_THUNK_PARTIAL;
  self->has_dropout = proto.has_sdpa_dropout_seed;
  self->dropout_seed = proto.sdpa_dropout_seed;
  if (self->has_dropout) {
    thunk->traits |= XRT_THUNK_PER_LAUNCH;
    thunk->body_reason = "gives dropout a new offset each time it runs";
  }
  XRT_TRY(xrt_decode_detail(decoder, "%zu tensors%s", self->graph.uid_count,
                            self->has_dropout ? ", dropout" : ""));
  return xrt_decode_needs(decoder, "cuDNN");
}

typedef struct {
  xrt_slice slice;
  const void *value; /* In host memory, instead of a slice. */
  bool is_dropout_offset;
} binding;

typedef struct {
  xrt_dnn_plan *plan;
  xrt_slice workspace;
  bool uses_own_workspace; /* For the plan's part. */
  size_t tensor_count;     /* How many of the arguments are tensors. Their uids count from 1. */
  binding *bindings;
  CUdeviceptr *uploads;         /* For each temporary that has floats. */
  _Atomic int64_t dropout_runs; /* Of all contexts, so that no two requests drop the same elements. */
} loaded_graph;

static xrt_slice part_of(xrt_slice slice, uint64_t offset) {
  slice.offset += offset;
  slice.size -= offset;
  return slice;
}

static bool find_whole(const compiled_graph *self, const loaded_graph *loaded, int64_t uid, binding *out) {
  const xrt_frontend_graph *graph = &self->graph;
  uint64_t index = (uint64_t)uid - 1;
  *out = (binding){0};
  if (index < loaded->tensor_count) {
    out->slice = self->arguments[index].slice;
    return true;
  }
  if (self->has_dropout && index - loaded->tensor_count < 2) {
    *out = (binding){.value = &self->dropout_seed, .is_dropout_offset = index > loaded->tensor_count};
    return true;
  }
  for (size_t i = 0; i < graph->value_count; i++) {
    if (graph->values[i].uid != uid) continue;
    out->value = &graph->values[i].value;
    return true;
  }
  for (size_t i = 0; i < graph->temporary_count; i++) {
    if (graph->temporaries[i].uid != uid) continue;
    out->slice = part_of(loaded->workspace, graph->temporaries[i].offset);
    return true;
  }
  return false;
}

static bool find_binding(const compiled_graph *self, const loaded_graph *loaded, int64_t uid, binding *out) {
  for (size_t i = 0; i < self->graph.alias_count; i++) {
    const xrt_frontend_alias *alias = &self->graph.aliases[i];
    if (alias->uid != uid) continue;
    if (!find_whole(self, loaded, alias->whole, out) || alias->offset >= out->slice.size) return false;
    out->slice = part_of(out->slice, alias->offset);
    return true;
  }
  return find_whole(self, loaded, uid, out);
}

static xrt_status restore_plan(xrt_loader *loader, xrt_bytes serialized, xrt_dnn_plan *plan,
                               xrt_error *error) {
  const xrt_cudnn *cudnn;
  XRT_TRY(xrt_cudnn_open(loader->scope, &cudnn, error));
  XRT_TRY(xrt_cudnn_allocate_slots(loader->scope, cudnn, 1, &plan->descriptor, error));
  /* The copy ends in a NUL, in case cuDNN reads it as a C string. */
  xrt_cudnn_attribute source = {.name = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION,
                                .type = CUDNN_TYPE_CHAR,
                                .count = (int64_t)serialized.size,
                                .values = xrt_arena_string(&loader->scope->arena, serialized)};
  return source.values ? xrt_dnn_plan_make(cudnn, source, plan, error) : xrt_fail_memory(error);
}

static xrt_status replan(xrt_loader *loader, xrt_bytes serialized, xrt_dnn_plan *plan) {
  xrt_dnn_graph graph = {.spec = {.arena = &loader->scope->arena}, .engine = -1, .faulty_engine = -1};
  XRT_TRY(xrt_saved_graph_read(serialized, &graph.spec, loader->error));
  return xrt_dnn_choose_engine(loader, &graph, NULL, plan);
}

static xrt_status load_plan(xrt_loader *loader, xrt_bytes serialized, xrt_dnn_plan **out_plan) {
  XRT_TRY(xrt_dnn_plan_find(loader, serialized, out_plan));
  if ((*out_plan)->descriptor) return XRT_OK;
  xrt_error refusal;
  xrt_status status = restore_plan(loader, serialized, *out_plan, &refusal);
  if (status == XRT_OK) return XRT_OK;
  /* With no slot for a descriptor, cuDNN itself could not be opened. */
  if (status == XRT_OUT_OF_MEMORY || !(*out_plan)->descriptor) {
    *loader->error = refusal;
    return status;
  }
  status = replan(loader, serialized, *out_plan);
  if (status == XRT_OK || status == XRT_OUT_OF_MEMORY || status == XRT_UNAVAILABLE) return status;
  xrt_error_prefix(loader->error,
                   "compile the program with this GPU model and cuDNN version. cuDNN refuses the stored plan "
                   "(%.200s), and no other can be made",
                   refusal.message);
  return loader->error->status = XRT_INCOMPATIBLE;
}

/* The frontend's part comes first. A plan that was made here may need more than XLA left after that. */
static xrt_status find_workspace(xrt_loader *loader, const compiled_graph *self, loaded_graph *loaded) {
  uint64_t of_frontend = self->graph.workspace_size;
  xrt_slice last = self->arguments[self->argument_count - 1].slice;
  bool is_workspace = self->has_workspace || of_frontend || !last.size;
  loaded->tensor_count = self->argument_count - is_workspace;
  if (is_workspace) loaded->workspace = last;
  if (loaded->workspace.size < of_frontend) {
    return xrt_fail(loader->error, XRT_MALFORMED, "its graph needs %llu bytes of workspace and has %llu",
                    (unsigned long long)of_frontend, (unsigned long long)last.size);
  }
  loaded->uses_own_workspace = loaded->workspace.size - of_frontend < loaded->plan->workspace_size;
  if (loaded->uses_own_workspace) xrt_load_workspace(loader, loaded->plan->workspace_size);
  return XRT_OK;
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const compiled_graph *self = thunk->data;
  const xrt_frontend_graph *graph = &self->graph;
  XRT_THUNK_STATE(loader, out_state, loaded_graph, loaded);
  loaded->bindings = XRT_NEW(&loader->scope->arena, binding, graph->uid_count);
  loaded->uploads = XRT_NEW(&loader->scope->arena, CUdeviceptr, graph->temporary_count);
  if (!loaded->bindings || !loaded->uploads) return xrt_fail_memory(loader->error);
  XRT_TRY(load_plan(loader, graph->plan, &loaded->plan));
  XRT_TRY(find_workspace(loader, self, loaded));
  for (size_t i = 0; i < graph->uid_count; i++) {
    if (find_binding(self, loaded, graph->uids[i], &loaded->bindings[i])) continue;
    return xrt_fail(loader->error, XRT_MALFORMED, "its cuDNN graph needs tensor %lld, which no buffer holds",
                    (long long)graph->uids[i]);
  }
  for (size_t i = 0; i < graph->temporary_count; i++) {
    xrt_bytes floats = {(const uint8_t *)graph->temporaries[i].floats, graph->temporaries[i].size};
    if (floats.data && floats.size) XRT_TRY(xrt_load_upload(loader, floats, &loaded->uploads[i]));
  }
  return XRT_OK;
}

typedef struct {
  xrt_dnn_runner *runner;
  int64_t dropout_offset; /* cuDNN reads it when it enqueues. */
} prepared_graph;

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const xrt_frontend_graph *graph = &((const compiled_graph *)thunk->data)->graph;
  XRT_THUNK_STATE(preparer, out_state, prepared_graph, prepared);
  return xrt_dnn_runner_create(preparer->scope, ((const loaded_graph *)loaded)->plan, graph->uids,
                               graph->uid_count, &prepared->runner, preparer->error);
}

static xrt_status initialize_buffers(xrt_run *run, const compiled_graph *self, const loaded_graph *loaded) {
  for (size_t i = 0; i < self->argument_count; i++) {
    xrt_slice slice = self->arguments[i].slice;
    if (self->arguments[i].is_zeroed && slice.size)
      XRT_TRY(xrt_run_fill(run, xrt_address(run, slice), 0, 1, slice.size));
  }
  for (size_t i = 0; i < self->graph.temporary_count; i++) {
    const xrt_frontend_temporary *temporary = &self->graph.temporaries[i];
    CUdeviceptr address = xrt_address(run, loaded->workspace) + temporary->offset;
    if (!temporary->size) continue;
    XRT_TRY(temporary->floats
                ? xrt_run_copy(run, XRT_DEVICE_TO_DEVICE, address, loaded->uploads[i], temporary->size)
                : xrt_run_fill(run, address, 0, 1, temporary->size));
  }
  return XRT_OK;
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const compiled_graph *self = thunk->data;
  loaded_graph *loaded = (loaded_graph *)xrt_loaded(run, thunk);
  prepared_graph *prepared = xrt_prepared(run, thunk);
  XRT_TRY(initialize_buffers(run, self, loaded));
  if (self->has_dropout && run->is_launching)
    prepared->dropout_offset = DROPOUT_STEP * ++loaded->dropout_runs;
  void **pointers = xrt_dnn_runner_pointers(prepared->runner);
  for (size_t i = 0; i < self->graph.uid_count; i++) {
    const binding *bound = &loaded->bindings[i];
    pointers[i] = bound->is_dropout_offset ? &prepared->dropout_offset
                  : bound->value           ? (void *)bound->value
                                           : xrt_pointer(xrt_address(run, bound->slice));
  }
  pointers[self->graph.uid_count] = xrt_pointer(
      loaded->uses_own_workspace ? xrt_run_workspace(run)
                                 : xrt_address(run, loaded->workspace) + self->graph.workspace_size);
  return xrt_dnn_runner_launch(prepared->runner, run->stream, run->error);
}

const xrt_thunk_kind xrt_cudnn_thunk = {.name = "cudnn",
                                        .traits = XRT_THUNK_CAPTURED | XRT_THUNK_WORKSPACE,
                                        .decode = decode,
                                        .load = load,
                                        .prepare = prepare,
                                        .enqueue = enqueue};
