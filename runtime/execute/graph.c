#include "runtime/execute/graph.h"

#include <stdlib.h>

#include "runtime/execute/recorder.h"
#include "runtime/execute/relocations.h"

typedef struct xrt_changing_unit {
  const xrt_unit *unit;
  size_t entry;
} changing_unit;

static xrt_recorder recorder_for(xrt_graphs *graphs, const xrt_step *step) {
  return (xrt_recorder){.graph = &graphs->graphs[step->graph], .settings = &graphs->settings};
}

static void destroy_graph(xrt_graph *graph, const xrt_driver *cuda) {
  if (graph->executable) (void)cuda->cuGraphExecDestroy(graph->executable);
  if (graph->source) (void)cuda->cuGraphDestroy(graph->source);
  xrt_arena_free(&graph->arena);
  *graph = (xrt_graph){0};
}

static xrt_status make_pass(xrt_run *run, xrt_recorder *recorder, const xrt_step *step) {
  run->recorder = recorder;
  xrt_status status = xrt_record_group(run, &step->group);
  run->recorder = NULL;
  return status;
}

static xrt_status list_changing_units(xrt_graph *graph, const xrt_group *group, xrt_error *error) {
  for (size_t i = 0, at = 0; i < group->unit_count; i++, at = graph->entries[at].end) {
    const xrt_unit *unit = &group->units[i];
    if (graph->entries[at].is_relocatable || !(unit->tensor_count || unit->is_per_launch)) continue;
    changing_unit *added = XRT_APPEND(&graph->arena, graph->changing, graph->changing_count);
    if (!added) return xrt_fail_memory(error);
    *added = (changing_unit){unit, at};
  }
  return XRT_OK;
}

/* Replaces the graph, if there is one. Its launches so far are not affected. */
static xrt_status build(xrt_graphs *graphs, xrt_run *run, const xrt_step *step) {
  xrt_recorder recorder = recorder_for(graphs, step);
  xrt_graph *graph = recorder.graph;
  *graphs->settings.failure = (xrt_capture_failure){0};
  XRT_TRY(xrt_run_relax_capture(run));
  destroy_graph(graph, run->cuda);
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuGraphCreate, &recorder.target, 0));
  graph->source = recorder.target;
  recorder.is_building = true;
  xrt_status status = make_pass(run, &recorder, step);
  xrt_arena_free(&recorder.scratch);
  if (status == XRT_OK) status = list_changing_units(graph, &step->group, run->error);
  if (status != XRT_OK || !recorder.node_count) return status;
  graphs->settings.statistics->graph_builds++;
  CUgraphExec executable;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuGraphInstantiateWithFlags, &executable, graph->source, 0));
  graph->executable = executable;
  return XRT_OK;
}

/* If has_moved is NULL, updates the nodes that change with each launch. Otherwise updates the nodes of the
 * buffers that it marks. */
static xrt_status update(xrt_graphs *graphs, xrt_run *run, const xrt_step *step, const bool *has_moved,
                         bool *out_is_current) {
  xrt_recorder recorder = recorder_for(graphs, step);
  recorder.has_moved = has_moved;
  const xrt_graph *graph = recorder.graph;
  recorder.was_refused =
      has_moved && !xrt_relocations_apply(graph, run->cuda, run->bases, graphs->settings.statistics);
  xrt_status status = XRT_OK;
  run->recorder = &recorder;
  for (size_t i = 0; i < graph->changing_count && status == XRT_OK; i++) {
    recorder.cursor = graph->changing[i].entry;
    status = xrt_recorder_update_unit(run, graph->changing[i].unit);
  }
  run->recorder = NULL;
  *out_is_current = status == XRT_OK && !recorder.was_refused;
  return status;
}

xrt_status xrt_graphs_build_or_update(xrt_graphs *graphs, xrt_run *run, const xrt_graph_settings *settings,
                                      const bool *has_moved) {
  const xrt_plan *plan = settings->plan;
  bool is_new = !graphs->graphs;
  if (is_new) {
    graphs->settings = *settings;
    graphs->graphs = calloc(plan->graph_count + 1, sizeof(xrt_graph));
    if (!graphs->graphs) return xrt_fail_memory(run->error);
  }
  run->is_launching = false;
  xrt_status status = XRT_OK;
  for (size_t i = 0; i < plan->graph_count && status == XRT_OK; i++) {
    const xrt_step *step = plan->graphs[i];
    if (step->is_single && settings->skips_single) continue;
    /* CUDA refuses some updates, and a donation that starts or stops changes the nodes. */
    bool is_current = false;
    if (!is_new) (void)update(graphs, run, step, has_moved, &is_current);
    if (!is_current) status = build(graphs, run, step);
  }
  if (status != XRT_OK) xrt_graphs_destroy(graphs, run->cuda);
  return status;
}

xrt_status xrt_graphs_upload(const xrt_graphs *graphs, xrt_run *run) {
  if (!graphs->graphs) return XRT_OK;
  CUstream stream = graphs->settings.stream;
  for (size_t i = 0; i < graphs->settings.plan->graph_count; i++) {
    CUgraphExec executable = graphs->graphs[i].executable;
    if (executable) XRT_TRY(XRT_CUDA(run->cuda, run->error, cuGraphUpload, executable, stream));
  }
  /* CUDA does not promise to order a launch after an upload on another stream. */
  return XRT_CUDA(run->cuda, run->error, cuStreamSynchronize, stream);
}

xrt_status xrt_graphs_refresh(xrt_graphs *graphs, xrt_run *run, const xrt_step *step) {
  bool is_current;
  XRT_TRY(update(graphs, run, step, NULL, &is_current));
  if (is_current) return XRT_OK;
  /* The pass went on to its end, so each thunk has counted this launch once and must not do so again. */
  run->is_launching = false;
  xrt_status status = build(graphs, run, step);
  run->is_launching = true;
  if (status != XRT_OK) xrt_run_drop_graphs(run);
  return status;
}

xrt_status xrt_graph_launch_thunk(xrt_run *run, const xrt_graph_settings *settings, const xrt_thunk *thunk) {
  xrt_graph graph = {0};
  xrt_graphs graphs = {.graphs = &graph, .settings = *settings};
  xrt_step step = {.group = {.units = &(xrt_unit){.thunk = thunk, .is_last = true}, .unit_count = 1}};
  xrt_status status = build(&graphs, run, &step);
  if (status == XRT_OK && graph.executable) {
    settings->statistics->graph_launches++;
    status = XRT_CUDA(run->cuda, run->error, cuGraphLaunch, graph.executable, run->stream);
  }
  destroy_graph(&graph, run->cuda);
  return status;
}

static xrt_status extend_capture(xrt_run *run, xrt_recorder *recorder) {
  CUstreamCaptureStatus capture;
  const CUgraphNode *before;
  const CUgraphEdgeData *edges;
  size_t count = 0;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuStreamGetCaptureInfo, run->stream, &capture, NULL,
                   &recorder->target, &before, &edges, &count));
  if (capture != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    return xrt_fail(run->error, XRT_INVALID_ARGUMENT, "the stream's capture has failed; end it");
  }
  CUgraphNode *tails = XRT_NEW(&recorder->scratch, CUgraphNode, count);
  if (!tails) return xrt_fail_memory(run->error);
  for (size_t i = 0; i < count; i++) tails[i] = before[i];
  recorder->frontier = (xrt_frontier){tails, count};
  XRT_TRY(make_pass(run, recorder, recorder->settings->plan->graphs[0]));
  return XRT_CUDA(run->cuda, run->error, cuStreamUpdateCaptureDependencies, run->stream,
                  (CUgraphNode *)recorder->frontier.nodes, NULL, recorder->frontier.count,
                  CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

xrt_status xrt_graphs_join_capture(xrt_run *run, const xrt_graph_settings *settings) {
  xrt_graph graph = {0};
  xrt_recorder recorder = {.graph = &graph, .settings = settings, .is_building = true};
  xrt_status status = extend_capture(run, &recorder);
  xrt_arena_free(&recorder.scratch);
  xrt_arena_free(&graph.arena);
  return status;
}

void xrt_graphs_destroy(xrt_graphs *graphs, const xrt_driver *cuda) {
  for (size_t i = 0; graphs->graphs && i < graphs->settings.plan->graph_count; i++) {
    destroy_graph(&graphs->graphs[i], cuda);
  }
  free(graphs->graphs);
  graphs->graphs = NULL;
}
