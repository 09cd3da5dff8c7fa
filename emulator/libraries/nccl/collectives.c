/* NCCL's communication calls. */
#include "emulator/libraries/nccl/group.h"

/* The variable arguments are the members of `call` that not every kind has. */
#define COMMUNICATE(call_kind, element_count, ...)                              \
  EMU_ENTER(ncclInternalError);                                                 \
  group_enter();                                                                \
  return group_leave(group_add_call(&(call){.signature.kind = (call_kind),      \
                                            .signature.count = (element_count), \
                                            .signature.type = datatype,         \
                                            .comm = comm,                       \
                                            .stream = stream,                   \
                                            __VA_ARGS__}))

#define BUFFERS .send = sendbuff, .receive = recvbuff

EMU_EXPORT ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                                      ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                                      cudaStream_t stream) {
  COMMUNICATE(CALL_ALL_REDUCE, count, BUFFERS, .signature.reduction = op);
}

EMU_EXPORT ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count,
                                   ncclDataType_t datatype, ncclRedOp_t op, int root, ncclComm_t comm,
                                   cudaStream_t stream) {
  COMMUNICATE(CALL_REDUCE, count, BUFFERS, .signature.reduction = op, .signature.root = root);
}

EMU_EXPORT ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                                          ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                                          cudaStream_t stream) {
  COMMUNICATE(CALL_REDUCE_SCATTER, recvcount, BUFFERS, .signature.reduction = op);
}

EMU_EXPORT ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                                      ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  COMMUNICATE(CALL_ALL_GATHER, sendcount, BUFFERS);
}

EMU_EXPORT ncclResult_t ncclAlltoAll(const void *sendbuff, void *recvbuff, size_t count,
                                     ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  COMMUNICATE(CALL_ALL_TO_ALL, count, BUFFERS);
}

#define ROOTED(name, call_kind)                                                                             \
  EMU_EXPORT ncclResult_t name(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, \
                               int root, ncclComm_t comm, cudaStream_t stream) {                            \
    COMMUNICATE(call_kind, count, BUFFERS, .signature.root = root);                                         \
  }

ROOTED(ncclBroadcast, CALL_BROADCAST)
ROOTED(ncclGather, CALL_GATHER)
ROOTED(ncclScatter, CALL_SCATTER)

EMU_EXPORT ncclResult_t ncclBcast(void *buff, size_t count, ncclDataType_t datatype, int root,
                                  ncclComm_t comm, cudaStream_t stream) {
  COMMUNICATE(CALL_BROADCAST, count, .send = buff, .receive = buff, .signature.root = root);
}

EMU_EXPORT ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                                 ncclComm_t comm, cudaStream_t stream) {
  COMMUNICATE(CALL_SEND, count, .send = sendbuff, .peer = peer);
}

EMU_EXPORT ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                                 ncclComm_t comm, cudaStream_t stream) {
  COMMUNICATE(CALL_RECEIVE, count, .receive = recvbuff, .peer = peer);
}
