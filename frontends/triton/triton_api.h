/* The part of Triton's backend interface that xrt uses, as of version 1.19. No package has its header. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TRITON_API_MAJOR = 1, TRITON_API_MINOR = 16 /* The first with cancellation. */ };

typedef struct triton_error triton_error; /* NULL means success. */
typedef struct triton_message triton_message;
typedef struct triton_backend triton_backend;
typedef struct triton_model triton_model;
typedef struct triton_instance triton_instance;
typedef struct triton_request triton_request;
typedef struct triton_response triton_response;
typedef struct triton_input triton_input;
typedef struct triton_output triton_output;

typedef enum triton_type {
  TRITON_NO_TYPE,
  TRITON_BOOL,
  TRITON_UINT8,
  TRITON_UINT16,
  TRITON_UINT32,
  TRITON_UINT64,
  TRITON_INT8,
  TRITON_INT16,
  TRITON_INT32,
  TRITON_INT64,
  TRITON_FP16,
  TRITON_FP32,
  TRITON_FP64,
  TRITON_BYTES,
  TRITON_BF16
} triton_type;

typedef enum triton_memory { TRITON_MEMORY_CPU, TRITON_MEMORY_PINNED, TRITON_MEMORY_GPU } triton_memory;
typedef enum triton_kind {
  TRITON_KIND_AUTO,
  TRITON_KIND_CPU,
  TRITON_KIND_GPU,
  TRITON_KIND_MODEL
} triton_kind;
typedef enum triton_level { TRITON_LOG_INFO, TRITON_LOG_WARNING, TRITON_LOG_ERROR } triton_level;

typedef enum triton_code {
  TRITON_INTERNAL = 1,
  TRITON_INVALID = 3,
  TRITON_UNAVAILABLE = 4,
  TRITON_CANCELLED = 7
} triton_code;

enum { TRITON_SEQUENCE_START = 1, TRITON_SEQUENCE_END = 2 };
enum { TRITON_CONFIG_VERSION = 1, TRITON_RELEASE_ALL = 1, TRITON_FINAL_RESPONSE = 1 };

/* ---- What Triton provides. ---- */

triton_error *TRITONSERVER_ErrorNew(triton_code code, const char *message);
void TRITONSERVER_ErrorDelete(triton_error *error);
const char *TRITONSERVER_ErrorMessage(triton_error *error);
triton_error *TRITONSERVER_LogMessage(triton_level level, const char *file, int line, const char *message);
const char *TRITONSERVER_DataTypeString(triton_type type);
triton_error *TRITONSERVER_MessageNewFromSerializedJson(triton_message **out_message, const char *text,
                                                        size_t size);
triton_error *TRITONSERVER_MessageSerializeToJson(triton_message *message, const char **out_text,
                                                  size_t *out_size);
triton_error *TRITONSERVER_MessageDelete(triton_message *message);

triton_error *TRITONBACKEND_ApiVersion(uint32_t *out_major, uint32_t *out_minor);
triton_error *TRITONBACKEND_BackendConfig(triton_backend *backend, triton_message **out_borrowed);
triton_error *TRITONBACKEND_BackendState(triton_backend *backend, void **out_state);
triton_error *TRITONBACKEND_BackendSetState(triton_backend *backend, void *state);

triton_error *TRITONBACKEND_ModelName(triton_model *model, const char **out_name);
triton_error *TRITONBACKEND_ModelVersion(triton_model *model, uint64_t *out_version);
triton_error *TRITONBACKEND_ModelRepository(triton_model *model, int *out_artifact_type,
                                            const char **out_folder);
triton_error *TRITONBACKEND_ModelBackend(triton_model *model, triton_backend **out_backend);
triton_error *TRITONBACKEND_ModelConfig(triton_model *model, uint32_t version, triton_message **out_config);
triton_error *TRITONBACKEND_ModelAutoCompleteConfig(triton_model *model, bool *out_is_wanted);
triton_error *TRITONBACKEND_ModelSetConfig(triton_model *model, uint32_t version, triton_message *config);
triton_error *TRITONBACKEND_ModelState(triton_model *model, void **out_state);
triton_error *TRITONBACKEND_ModelSetState(triton_model *model, void *state);

triton_error *TRITONBACKEND_ModelInstanceName(triton_instance *instance, const char **out_name);
triton_error *TRITONBACKEND_ModelInstanceKind(triton_instance *instance, triton_kind *out_kind);
triton_error *TRITONBACKEND_ModelInstanceDeviceId(triton_instance *instance, int32_t *out_ordinal);
triton_error *TRITONBACKEND_ModelInstanceModel(triton_instance *instance, triton_model **out_model);
triton_error *TRITONBACKEND_ModelInstanceState(triton_instance *instance, void **out_state);
triton_error *TRITONBACKEND_ModelInstanceSetState(triton_instance *instance, void *state);
/* Times are nanoseconds on CLOCK_MONOTONIC. */
triton_error *TRITONBACKEND_ModelInstanceReportStatistics(triton_instance *instance, triton_request *request,
                                                          bool has_succeeded, uint64_t start,
                                                          uint64_t compute_start, uint64_t compute_end,
                                                          uint64_t end);
triton_error *TRITONBACKEND_ModelInstanceReportBatchStatistics(triton_instance *instance, uint64_t rows,
                                                               uint64_t start, uint64_t compute_start,
                                                               uint64_t compute_end, uint64_t end);

triton_error *TRITONBACKEND_RequestIsCancelled(triton_request *request, bool *out_is_cancelled);
triton_error *TRITONBACKEND_RequestCorrelationId(triton_request *request, uint64_t *out_id);
triton_error *TRITONBACKEND_RequestCorrelationIdString(triton_request *request, const char **out_id);
triton_error *TRITONBACKEND_RequestFlags(triton_request *request, uint32_t *out_flags);
triton_error *TRITONBACKEND_RequestInput(triton_request *request, const char *name, triton_input **out_input);
triton_error *TRITONBACKEND_RequestOutputCount(triton_request *request, uint32_t *out_count);
triton_error *TRITONBACKEND_RequestOutputName(triton_request *request, uint32_t index, const char **out_name);
triton_error *TRITONBACKEND_RequestRelease(triton_request *request, uint32_t flags);

triton_error *TRITONBACKEND_InputProperties(triton_input *input, const char **out_name, triton_type *out_type,
                                            const int64_t **out_dimensions, uint32_t *out_rank,
                                            uint64_t *out_size, uint32_t *out_piece_count);
/* In these two, the memory and its ordinal go in as a preference and come out as the fact. */
triton_error *TRITONBACKEND_InputBuffer(triton_input *input, uint32_t piece, const void **out_data,
                                        uint64_t *out_size, triton_memory *memory, int64_t *ordinal);
triton_error *TRITONBACKEND_OutputBuffer(triton_output *output, void **out_data, uint64_t size,
                                         triton_memory *memory, int64_t *ordinal);

triton_error *TRITONBACKEND_ResponseNew(triton_response **out_response, triton_request *request);
triton_error *TRITONBACKEND_ResponseOutput(triton_response *response, triton_output **out_output,
                                           const char *name, triton_type type, const int64_t *dimensions,
                                           uint32_t rank);
/* It takes the response, and borrows the error. */
triton_error *TRITONBACKEND_ResponseSend(triton_response *response, uint32_t flags, triton_error *error);

/* ---- What Triton calls. Each Finalize is also called after its Initialize has failed. ---- */

#define TRITON_ENTRY __attribute__((visibility("default"))) triton_error *

TRITON_ENTRY TRITONBACKEND_Initialize(triton_backend *backend);
TRITON_ENTRY TRITONBACKEND_Finalize(triton_backend *backend);
TRITON_ENTRY TRITONBACKEND_ModelInitialize(triton_model *model);
TRITON_ENTRY TRITONBACKEND_ModelFinalize(triton_model *model);
TRITON_ENTRY TRITONBACKEND_ModelInstanceInitialize(triton_instance *instance);
TRITON_ENTRY TRITONBACKEND_ModelInstanceFinalize(triton_instance *instance);
/* If it succeeds, it has taken the requests. */
TRITON_ENTRY TRITONBACKEND_ModelInstanceExecute(triton_instance *instance, triton_request **requests,
                                                uint32_t count);
