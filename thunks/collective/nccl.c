#include "thunks/collective/nccl.h"

#include <xrt.h>

#include "runtime/base/options.h"
#include "runtime/base/types.h"

static const xrt_symbol symbols[] = {XRT_NCCL_FUNCTIONS(XRT_FUNCTION_SYMBOL)};

const xrt_library xrt_nccl_library = {.name = "NCCL",
                                      .version = "2.22",
                                      .files = {{"libnccl.so.2"}},
                                      .emulator_file = "libxrt_emulator_nccl.so",
                                      .symbols = symbols,
                                      .symbol_count = XRT_COUNT(symbols)};

xrt_status xrt_nccl_load(xrt_device *device, const xrt_nccl **out_nccl, xrt_error *error) {
  const void *table = NULL;
  XRT_TRY(xrt_device_library(device, &xrt_nccl_library, &table, error));
  *out_nccl = table;
  return XRT_OK;
}

xrt_status xrt_nccl_check(const xrt_nccl *nccl, ncclResult_t result, const char *call, xrt_error *error) {
  if (result == ncclSuccess || result == ncclInProgress) return XRT_OK;
  /* A peer that is known to be gone is one that would never have answered. */
  bool is_peer_gone = result == ncclRemoteError;
  xrt_status status = is_peer_gone ? XRT_TIMEOUT : XRT_DEVICE_ERROR;
  const char *detail = nccl->ncclGetLastError(NULL);
  xrt_error_set(error, status, "%s%s: %s%s%.400s", is_peer_gone ? "another rank is gone: " : "", call,
                nccl->ncclGetErrorString(result), detail && *detail ? ": " : "", detail ? detail : "");
  error->driver_code = (int32_t)result;
  return status;
}

bool xrt_nccl_type(xrt_type type, bool is_reduced, ncclDataType_t *out_type) {
  static const struct {
    xrt_type xla;
    ncclDataType_t nccl;
  } arithmetic[] = {
      {XRT_TYPE_PRED, ncclUint8},   {XRT_TYPE_S8, ncclInt8},     {XRT_TYPE_U8, ncclUint8},
      {XRT_TYPE_S32, ncclInt32},    {XRT_TYPE_U32, ncclUint32},  {XRT_TYPE_S64, ncclInt64},
      {XRT_TYPE_U64, ncclUint64},   {XRT_TYPE_F16, ncclFloat16}, {XRT_TYPE_BF16, ncclBfloat16},
      {XRT_TYPE_F32, ncclFloat32},  {XRT_TYPE_C64, ncclFloat32}, {XRT_TYPE_F64, ncclFloat64},
      {XRT_TYPE_C128, ncclFloat64},
  };
  for (size_t i = 0; i < XRT_COUNT(arithmetic); i++) {
    *out_type = arithmetic[i].nccl;
    if (arithmetic[i].xla == type) return true;
  }
  if (is_reduced) {
    *out_type = type == XRT_TYPE_F8E5M2 ? ncclFloat8e5m2 : ncclFloat8e4m3;
    return type == XRT_TYPE_F8E5M2 || type == XRT_TYPE_F8E4M3FN;
  }
  /* Elements that are only moved need only their size. */
  *out_type = xrt_type_bits(type) == 16 ? ncclFloat16 : ncclInt8;
  return xrt_type_bits(type) >= 8;
}

xrt_status xrt_unique_id_create(xrt_device *device, xrt_unique_id *out_id, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(device, error);
  XRT_REQUIRE(out_id, error);
  _Static_assert(sizeof *out_id == sizeof(ncclUniqueId), "the public id is NCCL's");
  const xrt_nccl *nccl = NULL;
  ncclUniqueId id;
  XRT_TRY(xrt_nccl_load(device, &nccl, error));
  XRT_TRY(XRT_NCCL(nccl, error, ncclGetUniqueId, &id));
  memcpy(out_id, &id, sizeof id);
  return XRT_OK;
}
