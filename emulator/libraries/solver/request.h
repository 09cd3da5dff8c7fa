/* What cuSOLVER's dense routines share: one description of the work answers both the routine and its query
 * for the workspace's size. */
#ifndef XRT_EMULATOR_LIBRARIES_SOLVER_REQUEST_H
#define XRT_EMULATOR_LIBRARIES_SOLVER_REQUEST_H

#include <cusolverDn.h>

#include "emulator/libraries/common/factor.h"

struct cusolverDnContext {
  library_handle base;
};

typedef struct {
  factorisation work;      /* without the workspace, or `info` */
  cusolverStatus_t status; /* of the checks particular to the routine */
  bool waits_for_device;   /* it iterates under the host's control, so it cannot be captured */
} solver_request;

/* Workspaces are counted in elements of A. */
cusolverStatus_t solver_query(cusolverDnHandle_t handle, solver_request request, int *workspace_count);
cusolverStatus_t solver_run(const char *name, cusolverDnHandle_t handle, solver_request request,
                            void *workspace, int64_t workspace_count, int *info);

/* The 64-bit routines count bytes, and have a second workspace on the host. */
cusolverStatus_t solver_query_bytes(cusolverDnHandle_t handle, solver_request request, size_t *device_bytes,
                                    size_t *host_bytes);
cusolverStatus_t solver_run_bytes(const char *name, cusolverDnHandle_t handle, solver_request request,
                                  void *workspace, size_t device_bytes, void *host_workspace,
                                  size_t host_bytes, int *info);

/* Unless `condition` holds, or an earlier check has failed, sets the request's status and the error detail.
 */
void solver_require(solver_request *request, bool condition, const char *rule);
void solver_set_triangle(solver_request *request, cublasFillMode_t uplo);
void solver_set_job(solver_request *request, cusolverEigMode_t job);

/* Kinds of settings objects. Every routine converges fully, so their contents are not kept. */
extern const char solver_syevj_settings[], solver_gesvdj_settings[];
void solver_require_settings(solver_request *request, const void *settings, const char *kind);

/* Adds the checks of a 64-bit routine, whose `params` may be NULL. */
solver_request solver_with_types(solver_request request, cusolverDnParams_t params, cudaDataType values_type,
                                 cudaDataType compute_type);

/* Expands `routines` for each type, with the prefixes that its symmetric and orthogonal routines have. */
#define SOLVER_FOR_EACH_TYPE(routines)                                                                      \
  routines(S, float, float, ELEMENT_F32, sy, or) routines(D, double, double, ELEMENT_F64, sy, or) routines( \
      C, cuComplex, float, ELEMENT_C64, he, un) routines(Z, cuDoubleComplex, double, ELEMENT_C128, he, un)

/* The bodies of a query and of a routine, whose parameters have cusolverDn.h's names. */
#define SOLVER_QUERY(request, result)        \
  EMU_ENTER(CUSOLVER_STATUS_INTERNAL_ERROR); \
  return solver_query(handle, request, result)
#define SOLVER_RUN(request, ...)               \
  EMU_ENTER(CUSOLVER_STATUS_EXECUTION_FAILED); \
  return solver_run(__func__, handle, request, __VA_ARGS__)

/* The same for the 64-bit routines, and the parameters that those end with. */
#define SOLVER_SIZE_PARAMETERS size_t *workspaceInBytesOnDevice, size_t *workspaceInBytesOnHost
#define SOLVER_WORKSPACE_PARAMETERS \
  void *bufferOnDevice, size_t workspaceInBytesOnDevice, void *bufferOnHost, size_t workspaceInBytesOnHost
#define SOLVER_QUERY_BYTES(request)          \
  EMU_ENTER(CUSOLVER_STATUS_INTERNAL_ERROR); \
  return solver_query_bytes(handle, request, workspaceInBytesOnDevice, workspaceInBytesOnHost)
#define SOLVER_RUN_BYTES(request, info)                                                                      \
  EMU_ENTER(CUSOLVER_STATUS_EXECUTION_FAILED);                                                               \
  return solver_run_bytes(__func__, handle, request, bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, \
                          workspaceInBytesOnHost, info)

#endif
