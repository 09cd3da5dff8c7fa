#include "frontends/triton/bridge.h"

#include <stdarg.h>
#include <stdio.h>

bool triton_succeeded(triton_error *error, failure *why) {
  if (!error) return true;
  fail(why, FAILURE_INTERNAL, "%s", TRITONSERVER_ErrorMessage(error));
  TRITONSERVER_ErrorDelete(error);
  return false;
}

void triton_check(triton_error *error) {
  failure why;
  if (!triton_succeeded(error, &why)) triton_log(TRITON_LOG_ERROR, "%s", why.message);
}

triton_error *triton_error_of(const failure *why) {
  triton_code code = why->kind == FAILURE_INTERNAL                                      ? TRITON_INTERNAL
                     : why->kind == FAILURE_CANCELLED                                   ? TRITON_CANCELLED
                     : why->kind == FAILURE_UNAVAILABLE || why->kind == FAILURE_TIMEOUT ? TRITON_UNAVAILABLE
                                                                                        : TRITON_INVALID;
  return TRITONSERVER_ErrorNew(code, why->message);
}

void triton_log(triton_level level, const char *format, ...) {
  char line[2048];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  triton_error *error = TRITONSERVER_LogMessage(level, "xrt", 0, line);
  if (error) TRITONSERVER_ErrorDelete(error);
}

json_t *triton_message_to_json(triton_message *message, failure *why) {
  const char *text;
  size_t size;
  if (!triton_succeeded(TRITONSERVER_MessageSerializeToJson(message, &text, &size), why)) return NULL;
  json_error_t error;
  json_t *value = json_loadb(text, size, 0, &error);
  if (!value) fail(why, FAILURE_INVALID, "cannot read the configuration: %s", error.text);
  return value;
}

triton_type triton_type_of(xrt_type type) {
  static const triton_type types[] = {
      [XRT_TYPE_PRED] = TRITON_BOOL,  [XRT_TYPE_U8] = TRITON_UINT8,   [XRT_TYPE_U16] = TRITON_UINT16,
      [XRT_TYPE_U32] = TRITON_UINT32, [XRT_TYPE_U64] = TRITON_UINT64, [XRT_TYPE_S8] = TRITON_INT8,
      [XRT_TYPE_S16] = TRITON_INT16,  [XRT_TYPE_S32] = TRITON_INT32,  [XRT_TYPE_S64] = TRITON_INT64,
      [XRT_TYPE_F16] = TRITON_FP16,   [XRT_TYPE_F32] = TRITON_FP32,   [XRT_TYPE_F64] = TRITON_FP64,
      [XRT_TYPE_BF16] = TRITON_BF16};
  if (type < sizeof types / sizeof *types && types[type]) return types[type];
  return xrt_type_size(type) == 1 ? TRITON_UINT8 : TRITON_NO_TYPE;
}
