/* The calls that make, query and destroy communicators. */
#include "emulator/libraries/nccl/group.h"

static ncclResult_t read_blocking(const ncclConfig_t *config, bool *is_blocking) {
  static const ncclConfig_t initial = NCCL_CONFIG_INITIALIZER;
  if (!config) return ncclSuccess;
  REQUIRE(config->magic == initial.magic, ncclInvalidArgument,
          "the configuration was not initialised with NCCL_CONFIG_INITIALIZER");
  if (config->blocking == NCCL_CONFIG_UNDEF_INT) return ncclSuccess;
  REQUIRE(config->blocking == 0 || config->blocking == 1, ncclInvalidArgument,
          "blocking must be 0 or 1, not %d", config->blocking);
  *is_blocking = config->blocking;
  return ncclSuccess;
}

static ncclResult_t join(ncclComm_t *comm, int rank_count, const ncclUniqueId *id, int rank, int device,
                         const ncclConfig_t *config) {
  REQUIRE(comm && id, ncclInvalidArgument, "the result pointer or the id is null");
  *comm = NULL;
  bool is_blocking = true;
  TRY(read_blocking(config, &is_blocking));
  TRY(communicator_create(id, rank_count, rank, device, is_blocking, comm));
  return group_await(*comm, comm);
}

static ncclResult_t initialise(ncclComm_t *comm, int rank_count, const ncclUniqueId *id, int rank,
                               const ncclConfig_t *config) {
  group_enter();
  return group_leave(join(comm, rank_count, id, rank, emu_current_device(), config));
}

EMU_EXPORT ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
  EMU_ENTER(ncclSystemError);
  REQUIRE(uniqueId, ncclInvalidArgument, "the result pointer is null");
  return clique_create_id(uniqueId);
}

EMU_EXPORT ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank) {
  EMU_ENTER(ncclSystemError);
  return initialise(comm, nranks, &commId, rank, NULL);
}

EMU_EXPORT ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                               ncclConfig_t *config) {
  EMU_ENTER(ncclSystemError);
  return initialise(comm, nranks, &commId, rank, config);
}

/* More ids only spread NCCL's start-up load, so the first serves. */
EMU_EXPORT ncclResult_t ncclCommInitRankScalable(ncclComm_t *newcomm, int nranks, int myrank, int nId,
                                                 ncclUniqueId *commIds, ncclConfig_t *config) {
  EMU_ENTER(ncclSystemError);
  REQUIRE(commIds && nId >= 1 && nId <= nranks, ncclInvalidArgument, "%d ranks cannot use %d ids", nranks,
          nId);
  for (int i = 1; i < nId; i++) clique_withdraw_id(&commIds[i]);
  return initialise(newcomm, nranks, commIds, myrank, config);
}

EMU_EXPORT ncclResult_t ncclCommInitAll(ncclComm_t *comm, int ndev, const int *devlist) {
  EMU_ENTER(ncclSystemError);
  int device_count = 0;
  if (cuDeviceGetCount(&device_count) != CUDA_SUCCESS) return ncclUnhandledCudaError;
  REQUIRE(comm && ndev >= 1, ncclInvalidArgument, "the result pointer is null, or there are no devices");
  for (int rank = 0; rank < ndev; rank++) {
    int device = devlist ? devlist[rank] : rank;
    REQUIRE(device >= 0 && device < device_count, ncclInvalidArgument, "there is no device %d", device);
  }
  ncclUniqueId id;
  TRY(clique_create_id(&id));
  group_enter();
  ncclResult_t status = ncclSuccess;
  for (int rank = 0; status == ncclSuccess && rank < ndev; rank++)
    status = join(&comm[rank], ndev, &id, rank, devlist ? devlist[rank] : rank, NULL);
  clique_withdraw_id(&id);
  return group_leave(status);
}

static ncclResult_t split(ncclComm_t parent, int color, int key, ncclComm_t *child,
                          const ncclConfig_t *config) {
  REQUIRE(child, ncclInvalidArgument, "the result pointer is null");
  *child = NULL;
  TRY(communicator_check_ready(parent));
  bool is_blocking = config || parent->is_blocking;
  TRY(read_blocking(config, &is_blocking));
  TRY(communicator_split(parent, color, key, is_blocking, child));
  return *child ? group_await(*child, child) : ncclSuccess;
}

EMU_EXPORT ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
                                      ncclConfig_t *config) {
  EMU_ENTER(ncclSystemError);
  group_enter();
  return group_leave(split(comm, color, key, newcomm, config));
}

static ncclResult_t finalise(ncclComm_t comm) {
  TRY(communicator_check_ready(comm));
  REQUIRE(!comm->is_finalised, ncclInvalidArgument, "the communicator has been finalised already");
  comm->is_finalised = true;
  return comm->is_blocking ? group_await(comm, NULL) : ncclSuccess;
}

EMU_EXPORT ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  EMU_COUNT();
  group_enter();
  return group_leave(finalise(comm));
}

static ncclResult_t destroy(ncclComm_t comm, bool aborts) {
  if (!comm) return ncclSuccess;
  TRY(communicator_check_handle(comm));
  REQUIRE(aborts || (comm->is_ready && !comm->deferred), ncclInvalidArgument,
          "the communicator has a call in progress or failed to start, so it must be aborted, not destroyed");
  comm->is_aborted = aborts;
  group_settle_deferred(comm, false);
  ncclResult_t status = group_await(comm, NULL);
  communicator_close(comm);
  return status;
}

EMU_EXPORT ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  EMU_COUNT();
  group_enter();
  return group_leave(destroy(comm, false));
}

EMU_EXPORT ncclResult_t ncclCommAbort(ncclComm_t comm) {
  EMU_COUNT();
  group_enter();
  return group_leave(destroy(comm, true));
}

EMU_EXPORT ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
  EMU_COUNT();
  REQUIRE(asyncError, ncclInvalidArgument, "the result pointer is null");
  nccl_lock();
  ncclResult_t status = communicator_check_handle(comm);
  if (status == ncclSuccess) {
    group_settle_deferred(comm, true);
    *asyncError = communicator_poll(comm);
  }
  nccl_unlock();
  return status;
}

EMU_EXPORT const char *ncclGetLastError(ncclComm_t comm) {
  EMU_COUNT();
  return emu_error_detail();
}

static ncclResult_t check_ready(ncclComm_t comm, const void *result) {
  REQUIRE(result, ncclInvalidArgument, "the result pointer is null");
  nccl_lock();
  ncclResult_t status = communicator_check_ready(comm);
  nccl_unlock();
  return status;
}

EMU_EXPORT ncclResult_t ncclCommCount(ncclComm_t comm, int *count) {
  EMU_ENTER(ncclInternalError);
  TRY(check_ready(comm, count));
  *count = comm->shared.rank_count;
  return ncclSuccess;
}

EMU_EXPORT ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device) {
  EMU_ENTER(ncclInternalError);
  TRY(check_ready(comm, device));
  *device = comm->device;
  return ncclSuccess;
}

EMU_EXPORT ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank) {
  EMU_ENTER(ncclInternalError);
  TRY(check_ready(comm, rank));
  *rank = comm->rank;
  return ncclSuccess;
}

/* From NCCL 2.29, which XLA's runtime calls. The caller's initial values stand: no optional capability. */
EMU_EXPORT ncclResult_t ncclCommQueryProperties(ncclComm_t comm, void *properties);
EMU_EXPORT ncclResult_t ncclCommQueryProperties(ncclComm_t comm, void *properties) {
  EMU_ENTER(ncclInternalError);
  return check_ready(comm, properties);
}

/* Registration only makes NCCL faster, so the buffer is checked and is its own handle. */
EMU_EXPORT ncclResult_t ncclCommRegister(ncclComm_t comm, void *buff, size_t size, void **handle) {
  EMU_ENTER(ncclInternalError);
  TRY(check_ready(comm, handle));
  REQUIRE(emu_is_device_address(buff), ncclInvalidArgument, "%p is not device memory", buff);
  *handle = buff;
  return ncclSuccess;
}

EMU_EXPORT ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle) {
  EMU_COUNT();
  return handle ? check_ready(comm, handle) : ncclSuccess;
}
