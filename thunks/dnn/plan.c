#include "thunks/dnn/plan.h"

#include "runtime/base/map.h"

/* A variant pack cannot be changed, and making one allocates, so a runner keeps those of recent buffers. */
enum { KEPT_PACKS = 16 };

/* An executable's plans, or a context's descriptors for them. */
typedef struct {
  xrt_map by_key;
  pthread_mutex_t lock;
} registry;

static xrt_status create_registry(xrt_scope *scope, void **out_object, xrt_error *error) {
  registry *made = *out_object = XRT_NEW(&scope->arena, registry, 1);
  if (!made) return xrt_fail_memory(error);
  made->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  return XRT_OK;
}

static xrt_status find(xrt_scope *scope, xrt_bytes key, registry **out_registry, void **out_found,
                       xrt_error *error) {
  void *object;
  XRT_TRY(xrt_scope_share(scope, create_registry, &object, error));
  *out_registry = object;
  *out_found = xrt_map_address(&(*out_registry)->by_key, key);
  return XRT_OK;
}

static xrt_status add(xrt_scope *scope, registry *known, xrt_bytes key, void *object, xrt_error *error) {
  size_t address = (uintptr_t)object;
  return xrt_map_intern(&known->by_key, &scope->arena, key, &address) ? XRT_OK : xrt_fail_memory(error);
}

xrt_status xrt_dnn_plan_find(xrt_loader *loader, xrt_bytes key, xrt_dnn_plan **out_plan) {
  registry *plans;
  void *found;
  XRT_TRY(find(loader->scope, key, &plans, &found, loader->error));
  xrt_dnn_plan *plan = *out_plan = found ? found : XRT_NEW(&loader->scope->arena, xrt_dnn_plan, 1);
  if (!plan) return xrt_fail_memory(loader->error);
  plan->lock = &plans->lock;
  return found ? XRT_OK : add(loader->scope, plans, key, plan, loader->error);
}

static xrt_status build_plan(const xrt_cudnn *cudnn, xrt_cudnn_attribute source,
                             cudnnBackendDescriptor_t *out_descriptor, xrt_error *error) {
  xrt_cudnn_attribute attributes[] = {
      source, {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &cudnn->handle}};
  return xrt_cudnn_build(cudnn, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, attributes, XRT_COUNT(attributes),
                         out_descriptor, error);
}

xrt_status xrt_dnn_plan_make(const xrt_cudnn *cudnn, xrt_cudnn_attribute source, xrt_dnn_plan *plan,
                             xrt_error *error) {
  xrt_cudnn_destroy(cudnn, plan->descriptor);
  XRT_TRY(build_plan(cudnn, source, plan->descriptor, error));
  int64_t size = 0, count;
  xrt_status status = XRT_CUDNN(cudnn, error, cudnnBackendGetAttribute, *plan->descriptor,
                                CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count, &size);
  if (status != XRT_OK) xrt_cudnn_destroy(cudnn, plan->descriptor);
  plan->source = source;
  plan->workspace_size = (size_t)size;
  return status;
}

static void give_back(xrt_scope *scope, void *plan) {
  atomic_store(&((xrt_dnn_plan *)plan)->is_borrowed, false);
}

static xrt_status take_plan(xrt_scope *scope, const xrt_cudnn *cudnn, xrt_dnn_plan *plan,
                            cudnnBackendDescriptor_t *out_descriptor, xrt_error *error) {
  registry *taken;
  xrt_bytes key = {(const uint8_t *)&plan->descriptor, sizeof plan->descriptor};
  XRT_TRY(find(scope, key, &taken, out_descriptor, error));
  if (*out_descriptor) return XRT_OK;
  cudnnBackendDescriptor_t *slot = plan->descriptor;
  if (!atomic_exchange(&plan->is_borrowed, true)) {
    XRT_TRY(xrt_scope_defer(scope, give_back, plan, error));
  } else {
    XRT_TRY(xrt_cudnn_allocate_slots(scope, cudnn, 1, &slot, error));
    pthread_mutex_lock(plan->lock);
    xrt_status status = build_plan(cudnn, plan->source, slot, error);
    pthread_mutex_unlock(plan->lock);
    XRT_TRY(status);
  }
  *out_descriptor = *slot;
  return add(scope, taken, key, *slot, error);
}

struct xrt_dnn_runner {
  const xrt_cudnn *cudnn;
  cudnnBackendDescriptor_t plan;
  const int64_t *uids;
  size_t count;
  cudnnBackendDescriptor_t *packs;
  void **pointers; /* Rows of count + 1: the next launch's, and then each pack's. */
  size_t oldest;
};

xrt_status xrt_dnn_runner_create(xrt_scope *scope, xrt_dnn_plan *plan, const int64_t *uids, size_t count,
                                 xrt_dnn_runner **out_runner, xrt_error *error) {
  xrt_dnn_runner *runner = *out_runner = XRT_NEW(&scope->arena, xrt_dnn_runner, 1);
  void **pointers = XRT_NEW(&scope->arena, void *, (count + 1) * (KEPT_PACKS + 1));
  if (!runner || !pointers) return xrt_fail_memory(error);
  *runner = (xrt_dnn_runner){.uids = uids, .count = count, .pointers = pointers};
  XRT_TRY(xrt_cudnn_open(scope, &runner->cudnn, error));
  XRT_TRY(take_plan(scope, runner->cudnn, plan, &runner->plan, error));
  return xrt_cudnn_allocate_slots(scope, runner->cudnn, KEPT_PACKS, &runner->packs, error);
}

void **xrt_dnn_runner_pointers(xrt_dnn_runner *runner) {
  return runner->pointers;
}

static xrt_status build_pack(const xrt_cudnn *cudnn, const int64_t *uids, void *const *pointers, size_t count,
                             cudnnBackendDescriptor_t *out_pack, xrt_error *error) {
  xrt_cudnn_attribute attributes[] = {
      {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, (int64_t)count, uids},
      {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, (int64_t)count, pointers},
      {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &pointers[count]},
  };
  return xrt_cudnn_build(cudnn, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, attributes, XRT_COUNT(attributes),
                         out_pack, error);
}

static xrt_status execute(const xrt_cudnn *cudnn, cudnnBackendDescriptor_t plan,
                          cudnnBackendDescriptor_t pack, CUstream stream, xrt_error *error) {
  XRT_TRY(XRT_CUDNN(cudnn, error, cudnnSetStream, cudnn->handle, stream));
  return XRT_CUDNN(cudnn, error, cudnnBackendExecute, cudnn->handle, plan, pack);
}

xrt_status xrt_dnn_runner_launch(xrt_dnn_runner *runner, CUstream stream, xrt_error *error) {
  const size_t width = runner->count + 1, row_size = width * sizeof(void *);
  void **rows = runner->pointers + width;
  size_t i = 0;
  while (i < KEPT_PACKS && !(runner->packs[i] && memcmp(rows + i * width, runner->pointers, row_size) == 0))
    i++;
  if (i == KEPT_PACKS) {
    i = runner->oldest++ % KEPT_PACKS;
    xrt_cudnn_destroy(runner->cudnn, &runner->packs[i]);
    memcpy(rows + i * width, runner->pointers, row_size);
    XRT_TRY(
        build_pack(runner->cudnn, runner->uids, rows + i * width, runner->count, &runner->packs[i], error));
  }
  return execute(runner->cudnn, runner->plan, runner->packs[i], stream, error);
}

xrt_status xrt_dnn_launch_once(const xrt_cudnn *cudnn, cudnnBackendDescriptor_t plan, const int64_t *uids,
                               void *const *pointers, size_t count, CUstream stream, xrt_error *error) {
  cudnnBackendDescriptor_t pack;
  XRT_TRY(build_pack(cudnn, uids, pointers, count, &pack, error));
  xrt_status status = execute(cudnn, plan, pack, stream, error);
  xrt_cudnn_destroy(cudnn, &pack);
  return status;
}
