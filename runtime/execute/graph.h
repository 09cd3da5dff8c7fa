/* A plan's CUDA graphs for one set of buffers.
 *
 * Thunks know nothing of graphs. They are enqueued with a recorder in the run, which turns their work into
 * nodes and keeps an entry of each. To move a graph to other buffers, the thunks that use them are enqueued
 * again, and the recorder updates the nodes whose entries differ. */
#pragma once

#include "runtime/execute/overlap.h"
#include "runtime/ir/program.h"
#include "runtime/plan/plan.h"
#include "runtime/thunk/run.h"

/* The thunk whose library calls could not be put in a graph, if that is why building one failed. */
typedef struct {
  const xrt_thunk *thunk;
  bool was_invalidated; /* Perhaps by another thread, which synchronised the device meanwhile. */
} xrt_capture_failure;

typedef struct {
  const xrt_program *program;
  const xrt_plan *plan;
  CUstream stream; /* Idle, for capturing. */
  xrt_overlap overlap;
  bool skips_single;
  CUcontext context;
  xrt_context_statistics *statistics;
  CUgraph *captures; /* By position, for those with XRT_THUNK_CAPTURED_ONCE. */
  xrt_capture_failure *failure;
} xrt_graph_settings;

typedef struct {
  CUgraph source;
  CUgraphExec executable; /* NULL if there is nothing to launch. */
  struct xrt_graph_entry *entries;
  size_t entry_count;
  struct xrt_relocatable_node *relocatable;
  size_t relocatable_count;
  struct xrt_changing_unit *changing; /* The outermost units that an update may have to enqueue again. */
  size_t changing_count;
  xrt_arena arena; /* For the lists. */
} xrt_graph;

typedef struct {
  xrt_graph *graphs; /* NULL until they are built. */
  xrt_graph_settings settings;
} xrt_graphs;

/* Builds the graphs for the run's addresses or, if they exist, updates them. A failure leaves none. */
xrt_status xrt_graphs_build_or_update(xrt_graphs *graphs, xrt_run *run, const xrt_graph_settings *settings,
                                      const bool *has_moved);
/* Does now what the graphs' first launch would otherwise do, and waits for it. */
xrt_status xrt_graphs_upload(const xrt_graphs *graphs, xrt_run *run);
/* Gives a graph its values for the launch that follows. It is built anew if the driver refuses them. */
xrt_status xrt_graphs_refresh(xrt_graphs *graphs, xrt_run *run, const xrt_step *step);
/* Builds a graph of one thunk that has no children, launches it on the run's stream, and destroys it. */
xrt_status xrt_graph_launch_thunk(xrt_run *run, const xrt_graph_settings *settings, const xrt_thunk *thunk);
/* Adds the nodes of a plan's only graph to the one that the run's stream is being captured into. */
xrt_status xrt_graphs_join_capture(xrt_run *run, const xrt_graph_settings *settings);
void xrt_graphs_destroy(xrt_graphs *graphs, const xrt_driver *cuda);

/* Allows the rest of the context's call to allocate and to wait while another thread captures. */
xrt_status xrt_run_relax_capture(xrt_run *run);

/* What the functions of run.h do while there is a recorder. */
xrt_status xrt_record_sequence(xrt_run *run, const xrt_sequence *sequence);
xrt_status xrt_record_launch(xrt_run *run, const xrt_launch *launch);
xrt_status xrt_record_copy(xrt_run *run, xrt_direction direction, CUdeviceptr to, CUdeviceptr from,
                           size_t size);
xrt_status xrt_record_fill(xrt_run *run, CUdeviceptr to, uint32_t value, unsigned element_size, size_t count);
