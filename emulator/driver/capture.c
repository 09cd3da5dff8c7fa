#include "emulator/driver/capture.h"

#include <stdio.h>

#include "emulator/driver/control.h"
#include "emulator/driver/graph.h"

struct capture {
  capture *next;
  uint64_t id;
  CUgraph graph;
  bool owns_graph;
  CUstreamCaptureMode mode;
  pthread_t thread;
  CUstream *streams; /* the origin first */
  size_t stream_count;
  char invalid_because[256]; /* empty while it is valid */
};

static capture *captures;
static uint64_t captures_to_spoil;

void xrt_emulator_spoil_captures(uint64_t count) {
  LOCK();
  captures_to_spoil = count;
}

void frontier_clear(frontier *nodes) {
  free(nodes->nodes);
  free(nodes->edges);
  *nodes = (frontier){0};
}

static CUresult frontier_add(frontier *target, const CUgraphNode *nodes, const CUgraphEdgeData *edges,
                             size_t count) {
  for (size_t i = 0; i < count; i++) {
    size_t known = 0;
    while (known < target->count && target->nodes[known] != nodes[i]) known++;
    if (known < target->count) continue;
    if (!array_make_room(&target->edges, known, sizeof *target->edges) ||
        !APPEND(target->nodes, target->count, nodes[i])) {
      return fail_host_memory();
    }
    target->edges[known] = edges ? edges[i] : (CUgraphEdgeData){0};
  }
  return CUDA_SUCCESS;
}

static CUresult invalidate(capture *sequence, CUresult status) {
  if (!*sequence->invalid_because) {
    snprintf(sequence->invalid_because, sizeof sequence->invalid_because, "%s", emu_error_detail());
  }
  return status;
}

CUresult capture_invalidate(CUstream stream, CUresult status) {
  return invalidate(stream->capture, status);
}

static CUresult check_valid(const capture *sequence) {
  if (!*sequence->invalid_because) return CUDA_SUCCESS;
  return emu_fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture was invalidated: %s",
                  sequence->invalid_because);
}

static capture *find_capture(uint64_t id) {
  capture *sequence = captures;
  while (sequence && sequence->id != id) sequence = sequence->next;
  return sequence;
}

/* Prohibitions. */

CUresult emu_check_unsafe_call(const char *name) {
  LOCK();
  const CUstreamCaptureMode mode = this_thread.capture_mode;
  CUresult status = CUDA_SUCCESS;
  for (capture *sequence = captures; sequence && mode != CU_STREAM_CAPTURE_MODE_RELAXED;
       sequence = sequence->next) {
    const bool own = pthread_equal(sequence->thread, pthread_self());
    if (own ? sequence->mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : sequence->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
      status =
          invalidate(sequence, emu_fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                        "%s is not allowed while %s thread captures, but in relaxed mode",
                                        name, own ? "this" : "another"));
    }
  }
  return status;
}

static CUstream find_captured_stream(CUcontext context, bool only_blocking) {
  for (CUstream stream = captures ? context->streams : NULL; stream; stream = stream->next) {
    if (stream->capture && (!only_blocking || stream_is_blocking(stream))) return stream;
  }
  return NULL;
}

static CUresult fail_implicit(void) {
  return emu_fail(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                  "the legacy stream cannot be used while a blocking stream is being captured");
}

CUresult capture_check_legacy_use(CUstream stream) {
  CUstream captured = stream_is_legacy(stream) ? find_captured_stream(stream->handle.context, true) : NULL;
  return captured ? capture_invalidate(captured, fail_implicit()) : CUDA_SUCCESS;
}

static CUresult refuse_wait(CUstream captured) {
  return capture_invalidate(captured,
                            emu_fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                     "the host cannot wait for or query a stream that is being captured"));
}

CUresult capture_check_stream_wait(CUstream stream) {
  if (stream->capture) return refuse_wait(stream);
  TRY(capture_check_legacy_use(stream));
  return emu_check_unsafe_call("waiting for a stream");
}

CUresult capture_check_event_wait(CUevent event) {
  if (!event->capture_id) return emu_check_unsafe_call("waiting for an event");
  const CUresult status = emu_fail(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture");
  capture *sequence = find_capture(event->capture_id);
  return sequence ? invalidate(sequence, status) : status;
}

CUresult capture_check_context_use(CUcontext context) {
  CUresult status = CUDA_SUCCESS;
  for (CUstream stream = captures ? context->streams : NULL; stream; stream = stream->next) {
    if (stream->capture) status = refuse_wait(stream);
  }
  return status;
}

CUresult capture_check_context_wait(CUcontext context) {
  TRY(capture_check_context_use(context));
  return emu_check_unsafe_call("waiting for a context");
}

/* Capturing. */

CUresult capture_add(CUstream stream, CUgraphNodeType type, work *item, CUevent event, bool programmatic) {
  TRY(check_valid(stream->capture));
  frontier *before = &stream->frontier;
  for (size_t i = 0; programmatic && i < before->count; i++) {
    if (before->nodes[i]->type != CU_GRAPH_NODE_TYPE_KERNEL) continue;
    before->edges[i] = (CUgraphEdgeData){.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                         .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  }
  CUgraphNode node;
  const node_position position = {stream->capture->graph, before->nodes, before->edges, before->count};
  const CUresult status = graph_add_node(&position, type, (node_payload){item, event}, &node);
  if (status != CUDA_SUCCESS) return capture_invalidate(stream, status);
  before->count = 0;
  return frontier_add(before, &node, NULL, 1);
}

CUresult capture_record_event(CUstream stream, CUevent event) {
  TRY(check_valid(stream->capture));
  event->capture_id = stream->capture->id;
  event->frontier.count = 0;
  return frontier_add(&event->frontier, stream->frontier.nodes, stream->frontier.edges,
                      stream->frontier.count);
}

static CUresult join(capture *sequence, CUstream stream) {
  if (!APPEND(sequence->streams, sequence->stream_count, stream)) return fail_host_memory();
  stream->capture = sequence;
  return CUDA_SUCCESS;
}

CUresult capture_wait_event(CUstream stream, CUevent event) {
  if (!event->capture_id) {
    if (!event->recorded) return CUDA_SUCCESS;
    return capture_invalidate(
        stream, emu_fail(CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                         "a captured stream cannot wait for an event recorded outside the capture"));
  }
  capture *sequence = find_capture(event->capture_id);
  if (!sequence) return INVALID("the event was last recorded in a capture that has ended");
  TRY(check_valid(sequence));
  if (stream_is_legacy(stream)) {
    return invalidate(
        sequence, emu_fail(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot join a capture"));
  }
  if (!stream->capture) TRY(join(sequence, stream));
  if (stream->capture != sequence) {
    const CUresult status = emu_fail(CUDA_ERROR_STREAM_CAPTURE_MERGE, "the wait would merge two captures");
    return invalidate(sequence, capture_invalidate(stream, status));
  }
  return frontier_add(&stream->frontier, event->frontier.nodes, event->frontier.edges, event->frontier.count);
}

static void leave(CUstream stream) {
  stream->capture = NULL;
  frontier_clear(&stream->frontier);
}

static void close_capture(capture *sequence) {
  for (size_t i = 0; i < sequence->stream_count; i++) leave(sequence->streams[i]);
  capture **link = &captures;
  while (*link != sequence) link = &(*link)->next;
  *link = sequence->next;
  if (sequence->graph) graph_root(sequence->graph)->captures--;
  if (sequence->graph && sequence->owns_graph) graph_destroy(sequence->graph);
  shortcut_blockers--;
  free(sequence->streams);
  free(sequence);
}

void capture_abandon(CUstream stream) {
  capture *sequence = stream->capture;
  if (!sequence) return;
  size_t index = 0;
  while (sequence->streams[index] != stream) index++;
  if (index == 0) {
    close_capture(sequence);
    return;
  }
  sequence->streams[index] = sequence->streams[--sequence->stream_count];
  leave(stream);
}

/* Captures into a new graph if the position names none. */
static CUresult begin(CUstream handle, const node_position *position, CUstreamCaptureMode mode) {
  static uint64_t last_id;
  CUstream stream;
  TRY(stream_resolve(handle, &stream));
  REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  if (stream_is_legacy(stream))
    return emu_fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
  if (stream->capture) return emu_fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is already being captured");
  capture *sequence = malloc(sizeof *sequence);
  if (!sequence) return fail_host_memory();
  *sequence = (capture){captures, ++last_id, position->graph, !position->graph, mode, pthread_self()};
  captures = sequence;
  shortcut_blockers++;
  CUresult status = sequence->graph ? CUDA_SUCCESS : graph_create(NULL, &sequence->graph);
  if (sequence->graph) graph_root(sequence->graph)->captures++;
  if (status == CUDA_SUCCESS) status = join(sequence, stream);
  if (status == CUDA_SUCCESS)
    status = frontier_add(&stream->frontier, position->after, position->edges, position->count);
  if (status == CUDA_SUCCESS && captures_to_spoil) {
    captures_to_spoil--;
    (void)refuse_wait(stream);
  }
  if (status != CUDA_SUCCESS) {
    close_capture(sequence);
  } else if (emu_trace_begin("capture_begin")) {
    emu_trace_int("graph", sequence->graph->ordinal);
    emu_trace_end(stream->handle.context->device, stream->ordinal);
  }
  return status;
}

EMU_EXPORT CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  API();
  return begin(stream, &(node_position){0}, mode);
}

EMU_EXPORT CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                                const CUgraphEdgeData *edges, size_t count,
                                                CUstreamCaptureMode mode) {
  API();
  TRY(require_driver(12030, __func__));
  const node_position position = {graph, after, edges, count};
  TRY(graph_check_position(&position));
  return begin(stream, &position, mode);
}

/* Every stream's last nodes must lead to the origin's. */
static CUresult check_joined(const capture *sequence) {
  if (sequence->stream_count == 1) return CUDA_SUCCESS;
  const frontier *end = &sequence->streams[0]->frontier;
  bool *reached;
  TRY(graph_find_ancestors(sequence->graph, end->nodes, end->count, &reached));
  CUresult status = CUDA_SUCCESS;
  for (size_t i = 1; i < sequence->stream_count; i++) {
    CUstream stream = sequence->streams[i];
    for (size_t j = 0; j < stream->frontier.count; j++) {
      if (reached[stream->frontier.nodes[j]->index]) continue;
      status = emu_fail(CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                        "stream %d joined the capture and was not waited for", stream->ordinal);
    }
  }
  free(reached);
  return status;
}

EMU_EXPORT CUresult cuStreamEndCapture(CUstream handle, CUgraph *out_graph) {
  CLEANUP_API();
  if (out_graph) *out_graph = NULL;
  CUstream stream = handle;
  if (!handle_is_live(handle, HANDLE_STREAM)) TRY(stream_resolve(handle, &stream));
  capture *sequence = stream->capture;
  if (!sequence) return emu_fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
  if (sequence->streams[0] != stream) {
    return invalidate(sequence,
                      emu_fail(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream"));
  }
  CUresult status = check_valid(sequence);
  if (sequence->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !pthread_equal(sequence->thread, pthread_self())) {
    status = emu_fail(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
  }
  if (status == CUDA_SUCCESS) status = check_joined(sequence);
  if (status == CUDA_SUCCESS && out_graph) {
    *out_graph = sequence->graph;
    sequence->owns_graph = false;
  }
  if (emu_trace_begin("capture_end")) {
    emu_trace_int("graph", sequence->graph->ordinal);
    emu_trace_int("nodes", (long long)sequence->graph->node_count);
    emu_trace_end(stream->handle.context->device, stream->ordinal);
  }
  close_capture(sequence);
  return status;
}

/* Questions. */

static CUresult get_status(CUstream handle, CUstreamCaptureStatus *out_status, CUstream *out_stream) {
  REQUIRE(out_status);
  TRY(stream_resolve(handle, out_stream));
  CUstream stream = *out_stream;
  if (stream_is_legacy(stream) && find_captured_stream(stream->handle.context, true)) return fail_implicit();
  *out_status = !stream->capture                    ? CU_STREAM_CAPTURE_STATUS_NONE
                : *stream->capture->invalid_because ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                    : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *out_status) {
  ENTER();
  if (shortcut_is_open() && out_status) {
    *out_status = CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
  }
  BEGIN();
  CUstream stream;
  return get_status(handle, out_status, &stream);
}

static CUresult get_info(CUstream handle, CUstreamCaptureStatus *out_status, cuuint64_t *out_id,
                         CUgraph *out_graph, const CUgraphNode **out_nodes, const CUgraphEdgeData **out_edges,
                         size_t *out_count) {
  CUstream stream;
  TRY(get_status(handle, out_status, &stream));
  if (*out_status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return CUDA_SUCCESS;
  if (out_id) *out_id = stream->capture->id;
  if (out_graph) *out_graph = stream->capture->graph;
  if (out_nodes) *out_nodes = stream->frontier.nodes;
  if (out_edges) *out_edges = stream->frontier.edges;
  if (out_count) *out_count = stream->frontier.count;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *out_status,
                                              cuuint64_t *out_id, CUgraph *out_graph,
                                              const CUgraphNode **out_nodes,
                                              const CUgraphEdgeData **out_edges, size_t *out_count) {
  API();
  TRY(require_driver(12030, __func__));
  return get_info(stream, out_status, out_id, out_graph, out_nodes, out_edges, out_count);
}

/* The form that drivers before 12.3 have. */
EMU_EXPORT CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *out_status,
                                              cuuint64_t *out_id, CUgraph *out_graph,
                                              const CUgraphNode **out_nodes, size_t *out_count);

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *out_status, cuuint64_t *out_id,
                                   CUgraph *out_graph, const CUgraphNode **out_nodes, size_t *out_count) {
  API();
  return get_info(stream, out_status, out_id, out_graph, out_nodes, NULL, out_count);
}

EMU_EXPORT CUresult cuStreamUpdateCaptureDependencies_v2(CUstream handle, CUgraphNode *nodes,
                                                         const CUgraphEdgeData *edges, size_t count,
                                                         unsigned flags) {
  API();
  TRY(require_driver(12030, __func__));
  REQUIRE(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  CUstream stream;
  TRY(stream_resolve(handle, &stream));
  if (!stream->capture) return emu_fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
  TRY(graph_check_position(&(node_position){stream->capture->graph, nodes, edges, count}));
  frontier old = stream->frontier; /* `nodes` may point into it */
  stream->frontier = (frontier){0};
  CUresult status = frontier_add(&stream->frontier, old.nodes, old.edges, flags ? 0 : old.count);
  if (status == CUDA_SUCCESS) status = frontier_add(&stream->frontier, nodes, edges, count);
  frontier_clear(&old);
  return status;
}

EMU_EXPORT CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  ENTER_CLEANUP();
  REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  const CUstreamCaptureMode previous = this_thread.capture_mode;
  this_thread.capture_mode = *mode;
  *mode = previous;
  return CUDA_SUCCESS;
}

uint64_t emu_capture_id(CUstream handle) {
  LOCK();
  CUstream stream;
  return captures && stream_resolve(handle, &stream) == CUDA_SUCCESS && stream->capture ? stream->capture->id
                                                                                        : 0;
}
