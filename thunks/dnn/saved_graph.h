/* The operation graph inside a plan that cuDNN saved as JSON.
 *
 * cuDNN loads such a plan only with the same version, driver version and number of multiprocessors. From the
 * graph, any cuDNN can make a plan of its own. */
#pragma once

#include "thunks/dnn/graph_spec.h"

/* Appends the graph's descriptors to the spec. */
xrt_status xrt_saved_graph_read(xrt_bytes plan, xrt_graph_spec *spec, xrt_error *error);
