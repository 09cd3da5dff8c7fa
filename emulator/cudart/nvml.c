/* NVML's description of a node of H100s: PCIe 5 x16, 18 NVLinks each, and no fabric between nodes. */
#include <stdio.h>

#include "emulator/cudart/cudart.h"

#define NVLINKS 18
enum { NVML_SUCCESS = 0, NVML_ERROR_NOT_SUPPORTED = 3 };

static int answer(unsigned *out, unsigned value) {
  *out = value;
  return NVML_SUCCESS;
}

UNDECLARED(int, nvmlInit_v2, void) {
  return NVML_SUCCESS;
}

UNDECLARED(const char *, nvmlErrorString, int status) {
  return status == NVML_SUCCESS ? "Success" : "Not Supported";
}

UNDECLARED(int, nvmlSystemGetDriverVersion, char *text, unsigned capacity) {
  snprintf(text, capacity, "580.65.06");
  return NVML_SUCCESS;
}

UNDECLARED(int, nvmlDeviceGetHandleByPciBusId_v2, const char *bus, void **out_device) {
  static char any_device;
  *out_device = &any_device;
  return NVML_SUCCESS;
}

UNDECLARED(int, nvmlDeviceGetCurrPcieLinkGeneration, void *device, unsigned *out_generation) {
  return answer(out_generation, 5);
}

UNDECLARED(int, nvmlDeviceGetCurrPcieLinkWidth, void *device, unsigned *out_width) {
  return answer(out_width, 16);
}

UNDECLARED(int, nvmlDeviceGetNvLinkState, void *device, unsigned link, unsigned *out_active) {
  return answer(out_active, link < NVLINKS);
}

UNDECLARED(int, nvmlDeviceGetNvLinkCapability, void *device, unsigned link, int capability,
           unsigned *out_present) {
  return answer(out_present, link < NVLINKS);
}

UNDECLARED(int, nvmlDeviceGetGpuFabricInfoV, void *device, void *out_info) {
  return NVML_ERROR_NOT_SUPPORTED;
}

UNDECLARED(int, nvmlDeviceGetMigMode, void *device, unsigned *out_current, unsigned *out_pending) {
  return NVML_ERROR_NOT_SUPPORTED;
}

typedef struct {
  unsigned id, scope;
  long long timestamp, latency;
  int type, status;
  unsigned long long value;
} field;

UNDECLARED(int, nvmlDeviceGetFieldValues, void *device, int count, field *fields) {
  enum { LINK_COUNT_FIELD = 91, UNSIGNED_INT = 1 };
  for (field *each = fields; each < fields + count; each++) {
    each->type = UNSIGNED_INT;
    each->status = each->id == LINK_COUNT_FIELD ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
    each->value = NVLINKS;
  }
  return NVML_SUCCESS;
}
