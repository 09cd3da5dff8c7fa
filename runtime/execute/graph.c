#include "runtime/execute/graph.h"

#include "runtime/execute/recorder.h"

static xrt_recorder recorder_for(xrt_graphs *graphs, const xrt_step *step) {
  return (xrt_recorder){
      .graph = &graphs->graphs[step->graph], .settings = &graphs->settings, .arena = &graphs->arena};
}

static xrt_status make_pass(xrt_run *run, xrt_recorder *recorder, const xrt_step *step) {
  run->recorder = recorder;
  xrt_status status = xrt_record_group(run, &step->group);
  run->recorder = NULL;
  return status;
}

static xrt_status build(xrt_graphs *graphs, xrt_run *run, const xrt_step *step) {
  xrt_recorder recorder = recorder_for(graphs, step);
  xrt_graph *graph = recorder.graph;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuGraphCreate, &recorder.target, 0));
  graph->source = recorder.target;
  recorder.is_building = true;
  xrt_status status = make_pass(run, &recorder, step);
  xrt_arena_free(&recorder.scratch);
  if (status != XRT_OK || !recorder.node_count) return status;
  graphs->settings.statistics->graph_builds++;
  CUgraphExec executable;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuGraphInstantiateWithFlags, &executable, graph->source, 0));
  graph->executable = executable;
  return XRT_OK;
}

static xrt_status update(xrt_graphs *graphs, xrt_run *run, const xrt_step *step, const bool *has_moved) {
  xrt_recorder recorder = recorder_for(graphs, step);
  recorder.has_moved = has_moved;
  return make_pass(run, &recorder, step);
}

/* Builds without `has_moved`. */
static xrt_status pass_over_all(xrt_graphs *graphs, xrt_run *run, const bool *has_moved) {
  const xrt_plan *plan = graphs->settings.plan;
  for (size_t i = 0; i < plan->graph_count; i++) {
    const xrt_step *step = plan->graphs[i];
    if (step->is_single && graphs->settings.skips_single) continue;
    XRT_TRY(has_moved ? update(graphs, run, step, has_moved) : build(graphs, run, step));
  }
  return XRT_OK;
}

xrt_status xrt_graphs_build_or_update(xrt_graphs *graphs, xrt_run *run, const xrt_graph_settings *settings,
                                      const bool *has_moved) {
  run->is_launching = false;
  if (graphs->graphs && pass_over_all(graphs, run, has_moved) == XRT_OK) return XRT_OK;
  /* CUDA refuses some updates, and a donation that starts or stops changes the nodes. */
  xrt_graphs_destroy(graphs, run->cuda);
  graphs->settings = *settings;
  graphs->graphs = XRT_NEW(&graphs->arena, xrt_graph, settings->plan->graph_count);
  xrt_status status = graphs->graphs ? pass_over_all(graphs, run, NULL) : xrt_fail_memory(run->error);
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
  return update(graphs, run, step, NULL);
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
  xrt_recorder recorder = {.graph = &(xrt_graph){0}, .settings = settings, .is_building = true};
  recorder.arena = &recorder.scratch;
  xrt_status status = extend_capture(run, &recorder);
  xrt_arena_free(&recorder.scratch);
  return status;
}

void xrt_graphs_destroy(xrt_graphs *graphs, const xrt_driver *cuda) {
  for (size_t i = 0; graphs->graphs && i < graphs->settings.plan->graph_count; i++) {
    const xrt_graph *graph = &graphs->graphs[i];
    if (graph->executable) (void)cuda->cuGraphExecDestroy(graph->executable);
    if (graph->source) (void)cuda->cuGraphDestroy(graph->source);
  }
  xrt_arena_free(&graphs->arena);
  graphs->graphs = NULL;
}
