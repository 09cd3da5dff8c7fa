#include "runtime/formats/json.h"

#include <errno.h>

#include "runtime/formats/damage.h"

xrt_status xrt_json_parse(xrt_bytes text, const char *what, json_t **out_root, xrt_error *error) {
  json_error_t fault;
  errno = 0;
  *out_root = json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, &fault);
  if (*out_root) return XRT_OK;
  /* jansson reports most failed allocations as syntax errors. */
  if (errno == ENOMEM) return xrt_fail_memory(error);
  return xrt_fail_damaged(error, "%s is not valid JSON (%s)", what, fault.text);
}
