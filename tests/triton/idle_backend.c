/* A backend that answers each request with one zero, named "y". Its speed is the most that Triton allows. */
#include <stdlib.h>

#include "frontends/triton/triton_api.h"

static void check(const triton_error *error) {
  if (error) abort();
}

static void answer(triton_instance *instance, triton_request *request) {
  static const int64_t shape[] = {1, 1};
  triton_response *response;
  triton_output *output;
  triton_memory memory = TRITON_MEMORY_CPU;
  int64_t ordinal = 0;
  void *data;
  check(TRITONBACKEND_ResponseNew(&response, request));
  check(TRITONBACKEND_ResponseOutput(response, &output, "y", TRITON_FP32, shape, 2));
  check(TRITONBACKEND_OutputBuffer(output, &data, sizeof(float), &memory, &ordinal));
  *(float *)data = 0;
  check(TRITONBACKEND_ModelInstanceReportStatistics(instance, request, true, 0, 0, 0, 0));
  check(TRITONBACKEND_ResponseSend(response, TRITON_FINAL_RESPONSE, NULL));
  check(TRITONBACKEND_RequestRelease(request, TRITON_RELEASE_ALL));
}

TRITON_ENTRY TRITONBACKEND_ModelInstanceExecute(triton_instance *instance, triton_request **requests,
                                                uint32_t count) {
  for (uint32_t i = 0; i < count; i++) answer(instance, requests[i]);
  return TRITONBACKEND_ModelInstanceReportBatchStatistics(instance, count, 0, 0, 0, 0);
}
