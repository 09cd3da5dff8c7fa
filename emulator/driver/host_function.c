/* Host functions. */
#include "emulator/driver/capture.h"

typedef struct {
  work work;
  CUDA_HOST_NODE_PARAMS call;
} host_work;

static CUresult call_host(CUhostFn function, void *user) {
  this_thread.in_host_function = true;
  function(user);
  this_thread.in_host_function = false;
  return CUDA_SUCCESS;
}

static CUresult run_host(const work *self, task *running) {
  const host_work *host = (const host_work *)self;
  return call_host(host->call.fn, host->call.userData);
}

static bool describe_host(const work *self) {
  return emu_trace_begin("host_func");
}

static const work_type host_type = {CU_GRAPH_NODE_TYPE_HOST, run_host, describe_host};

static CUresult create_host_work(const CUDA_HOST_NODE_PARAMS *call, CUcontext context, work **out_work) {
  REQUIRE(call && call->fn);
  host_work *host = work_create(&host_type, sizeof *host, context, "a host function");
  if (!host) return fail_host_memory();
  host->call = *call;
  host->work.needs = COMPUTE_NOTHING;
  *out_work = &host->work;
  return CUDA_SUCCESS;
}

CUresult host_function_from_node(const CUDA_HOST_NODE_PARAMS *parameters, work **out_work) {
  return create_host_work(parameters, NULL, out_work);
}

EMU_EXPORT CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *user) {
  ENTER();
  if (shortcut_is_open() && function) return call_host(function, user);
  BEGIN();
  CUstream stream;
  TRY(stream_resolve(handle, &stream));
  TRY(capture_check_legacy_use(stream));
  work *item;
  TRY(create_host_work(&(CUDA_HOST_NODE_PARAMS){function, user}, stream->handle.context, &item));
  return stream_submit(stream, item, false);
}
