/* Launching graphs. A launch is a task that unfolds into one task for each node; so is each body, when its
 * turn comes. */
#include <unistd.h>

#include "emulator/driver/capture.h"
#include "emulator/driver/graph_exec.h"
#include "emulator/driver/races.h"

typedef struct {
  work *work;
  /* Events take effect at the launch. A record node's task is made then; a wait node keeps the task it
   * awaits. */
  task *event_task;
} launched_node;

/* The bindings as they were at the launch, which later updates leave alone. */
struct graph_launch {
  CUgraphExec exec;
  launched_node nodes[];
};

static work *bound_work(CUgraphExec exec, const plan_step *step) {
  const binding *bound = &exec->bindings[step->slot];
  return bound->disabled ? NULL : bound->payload.work;
}

/* The body that a node runs for a value of its condition, or NULL for none. */
static const plan *choose_body(const plan_step *step, uint64_t condition) {
  const uint64_t index = step->type == CU_GRAPH_NODE_TYPE_GRAPH                ? 0
                         : step->conditional_type == CU_GRAPH_COND_TYPE_SWITCH ? condition
                                                                               : !condition;
  return index < step->body_count ? &step->bodies[index] : NULL;
}

static bool is_loop(const plan_step *step) {
  return step->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && step->conditional_type == CU_GRAPH_COND_TYPE_WHILE;
}

/* Tracing. */

static bool describe_step(const plan_step *step, const work *item) {
  static const char *const conditional_kinds[] = {"if", "while", "switch"};
  if (item) return item->type->describe(item);
  switch (step->type) {
    case CU_GRAPH_NODE_TYPE_GRAPH:
      emu_trace_begin("child_graph");
      emu_trace_int("nodes", (long long)step->bodies[0].count);
      return true;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      emu_trace_begin("conditional");
      emu_trace_string("kind", conditional_kinds[step->conditional_type]);
      emu_trace_int("bodies", (long long)step->body_count);
      return true;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return emu_trace_begin("event_record_node");
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return emu_trace_begin("event_wait_node");
    default:
      return emu_trace_begin("empty");
  }
}

static void trace_step(const plan_step *step, const work *item, int device, int stream) {
  if (!settings.tracing || !describe_step(step, item)) return;
  emu_trace_text(",\"node\":%zu,\"depth\":%d,\"deps\":[", step->index, step->depth);
  bool programmatic = false;
  for (size_t i = 0; i < step->edge_count; i++) {
    emu_trace_text("%s%zu", i ? "," : "", step->edges[i].from);
    programmatic |= step->edges[i].data.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  }
  emu_trace_text(programmatic ? "],\"pdl_edge\":1" : "]");
  emu_trace_end(device, stream);
}

/* With computing off, the launching thread walks the graph, and conditions come from the script. */

static CUresult walk(CUgraphExec exec, const plan *body, int device, int stream) {
  const bool everything = settings.tracing || settings.compute != COMPUTE_NOTHING;
  for (size_t i = 0; i < (everything ? body->count : body->host_count); i++) {
    const plan_step *step = &body->steps[(everything ? body->order : body->host_order)[i]];
    work *item = work_retain(bound_work(exec, step));
    trace_step(step, item, device, stream);
    const CUresult status = work_run_now(item);
    work_release(item);
    TRY(status);
    CUevent event = exec->bindings[step->slot].payload.event;
    if (step->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD && handle_is_live(event, HANDLE_EVENT))
      event_set(event, NULL);
    for (bool again = step->body_count; again;) {
      uint64_t condition = 0;
      if (step->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) next_scripted_scalar(device, &condition);
      const plan *chosen = choose_body(step, condition);
      if (chosen) TRY(walk(exec, chosen, device, stream));
      again = chosen && is_loop(step);
    }
  }
  return CUDA_SUCCESS;
}

/* With computing on. */

static CUresult touch_condition(task *accessor, const exec_condition *condition, ptx_access_kind kind) {
  const uint64_t address = (uintptr_t)&condition->value;
  return races_record(accessor, &(ptx_access){address, address + sizeof condition->value, kind});
}

bool graph_set_condition(task *kernel, CUgraphConditionalHandle handle, uint32_t value) {
  CUgraphExec exec = kernel->launch ? kernel->launch->exec : NULL;
  for (size_t i = 0; exec && i < exec->condition_count; i++) {
    exec_condition *condition = &exec->conditions[i];
    if (condition->declared.handle != handle || condition->declared.context != kernel->context) continue;
    condition->value = value;
    condition->has_value = true;
    task_check(kernel, touch_condition(kernel, condition, PTX_ACCESS_WRITE));
    return true;
  }
  return false;
}

static CUresult steer_node(task *self);

static CUresult create_node_task(task *parent, const plan_step *step, task **out_task) {
  launched_node *node = &parent->launch->nodes[step->slot];
  if (step->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD && node->event_task) {
    *out_task = node->event_task;
    node->event_task = NULL;
  } else {
    TRY(task_create(node->work && node->work->context ? node->work->context : parent->context, parent->stream,
                    node->work, out_task));
    task_depend(*out_task, node->event_task, false);
  }
  task *created = *out_task;
  created->node = (int)step->index;
  created->step = step;
  created->launch = parent->launch;
  if (step->body_count) created->steer = steer_node;
  races_inherit(created, parent, false);
  trace_step(step, node->work, parent->context->device, parent->stream);
  return CUDA_SUCCESS;
}

/* Makes a task for each node, and makes them all prerequisites of `parent`. */
static CUresult unfold(task *parent, const plan *body) {
  task **tasks = calloc(body->count + 1, sizeof(task *));
  if (!tasks) return fail_host_memory();
  CUresult status = CUDA_SUCCESS;
  for (size_t i = 0; status == CUDA_SUCCESS && i < body->count; i++) {
    const plan_step *step = &body->steps[body->order[i]];
    status = create_node_task(parent, step, &tasks[step->index]);
    for (size_t j = 0; status == CUDA_SUCCESS && j < step->edge_count; j++) {
      task_depend(tasks[step->index], tasks[step->edges[j].from], step->edges[j].data.from_port != 0);
    }
  }
  for (size_t i = 0; i < body->count; i++) task_depend(parent, tasks[i], false);
  for (size_t i = 0; i < body->count; i++) {
    if (tasks[i]) task_submit(tasks[i]);
    task_release(tasks[i]);
  }
  free(tasks);
  return status;
}

static CUresult steer_node(task *self) {
  const plan_step *step = self->step;
  if (self->context->fault || (self->rounds && !is_loop(step))) return CUDA_SUCCESS;
  uint32_t value = 0;
  if (step->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    const exec_condition *condition = &self->launch->exec->conditions[step->condition];
    races_end_action(self);
    TRY(touch_condition(self, condition, PTX_ACCESS_READ));
    if (!condition->has_value) {
      return emu_fail(CUDA_ERROR_LAUNCH_FAILED,
                      "the condition of graph node %d has no default and was not set", self->node);
    }
    value = condition->value;
  }
  const plan *body = choose_body(step, value);
  if (body && !body->count && is_loop(step)) {
    return emu_fail(CUDA_ERROR_LAUNCH_TIMEOUT, "graph node %d is a loop with an empty body, and never ends",
                    self->node);
  }
  return body ? unfold(self, body) : CUDA_SUCCESS;
}

static void end_launch(graph_launch *launch) {
  CUgraphExec exec = launch->exec;
  for (size_t i = 0; i < exec->slot_count; i++) {
    const plan_step *step = exec->steps[i];
    const launched_node *node = &launch->nodes[step->slot];
    /* After a fault, a record node may never have been reached. */
    if (node->event_task && step->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) task_submit(node->event_task);
    task_release(node->event_task);
    work_release(node->work);
  }
  graph_exec_release(exec);
  free(launch);
}

static CUresult steer_launch(task *self) {
  CUgraphExec exec = self->launch->exec;
  CUresult status = CUDA_SUCCESS;
  if (!self->rounds && !self->context->fault) {
    for (exec_condition *each = exec->conditions; each < exec->conditions + exec->condition_count; each++) {
      each->value = each->declared.initial;
      each->has_value = each->declared.has_default;
    }
    status = unfold(self, &exec->root);
  }
  if (!self->unmet) end_launch(self->launch);
  return status;
}

static CUresult bind_launch(graph_launch *launch, CUstream stream) {
  CUgraphExec exec = launch->exec;
  for (size_t i = 0; i < exec->slot_count; i++) {
    const plan_step *step = exec->steps[i];
    launched_node *node = &launch->nodes[step->slot];
    node->work = work_retain(bound_work(exec, step));
    CUevent event = exec->bindings[step->slot].payload.event;
    if (!event) continue;
    TRY(handle_check(event, HANDLE_EVENT));
    if (step->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
      node->event_task = task_retain(event->last);
      continue;
    }
    TRY(task_create(stream->handle.context, stream->ordinal, NULL, &node->event_task));
    node->event_task->launch = launch;
    event_set(event, node->event_task);
  }
  return CUDA_SUCCESS;
}

static CUresult enqueue(CUgraphExec exec, CUstream stream) {
  graph_launch *launch = calloc(1, sizeof *launch + exec->slot_count * sizeof *launch->nodes);
  if (!launch) return fail_host_memory();
  launch->exec = exec;
  exec->references++;
  task *root;
  CUresult status = bind_launch(launch, stream);
  if (status == CUDA_SUCCESS) status = task_create(stream->handle.context, stream->ordinal, NULL, &root);
  if (status != CUDA_SUCCESS) {
    end_launch(launch);
    return status;
  }
  root->launch = launch;
  root->steer = steer_launch;
  task_depend(root, exec->last_launch, false);
  task_assign(&exec->last_launch, root);
  stream_append(stream, root, false);
  return CUDA_SUCCESS;
}

static CUresult find_launch_stream(CUgraphExec exec, CUstream handle, CUstream *out_stream) {
  TRY(handle_check(exec, HANDLE_GRAPH_EXEC));
  TRY(stream_resolve_for_work(handle, out_stream));
  CUstream stream = *out_stream;
  if (stream->capture) {
    return capture_invalidate(
        stream, emu_fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                         "%s is not allowed on a stream that is being captured", this_thread.call));
  }
  if (!exec->context || exec->context == stream->handle.context) return CUDA_SUCCESS;
  return INVALID("the graph is for device %d and the stream is on device %d", exec->context->device,
                 stream->handle.context->device);
}

EMU_EXPORT CUresult cuGraphUpload(CUgraphExec exec, CUstream handle) {
  API();
  CUstream stream;
  return find_launch_stream(exec, handle, &stream);
}

static CUresult launch_graph(CUgraphExec exec, CUstream handle) {
  LOCK();
  TRY(begin_call("cuGraphLaunch"));
  CUstream stream;
  TRY(find_launch_stream(exec, handle, &stream));
  const int device = stream->handle.context->device;
  if (emu_trace_begin("graph_launch")) {
    emu_trace_int("exec", exec->ordinal);
    emu_trace_end(device, stream->ordinal);
  }
  return emu_is_computing() ? enqueue(exec, stream) : walk(exec, &exec->root, device, stream->ordinal);
}

EMU_EXPORT CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  ENTER();
  if (settings.launch_microseconds) (void)usleep((useconds_t)settings.launch_microseconds);
  if (shortcut_is_open() && settings.compute == COMPUTE_NOTHING && exec && !exec->root.host_count)
    return CUDA_SUCCESS;
  return launch_graph(exec, stream);
}
