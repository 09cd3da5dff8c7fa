#include "response.h"

#include <inttypes.h>
#include <stdio_ext.h>
#include <string.h>

#include "datatype.h"

static const char json_content[] = "application/json";

bool response_from_json(response *self, json_t *value, failure *why) {
  *self = (response){.body = json_dumps(value, JSON_COMPACT), .content_type = json_content};
  json_decref(value);
  if (!self->body) return fail_for_memory(why);
  self->size = strlen(self->body);
  return true;
}

FILE *response_open(response *self, const char *content_type) {
  *self = (response){.content_type = content_type};
  FILE *file = open_memstream(&self->body, &self->size);
  if (file) __fsetlocking(file, FSETLOCKING_BYCALLER);
  return file;
}

bool response_close(FILE *file, failure *why) {
  if (!file) return fail_for_memory(why);
  bool is_whole = !ferror(file);
  return (fclose(file) == 0 && is_whole) || fail_for_memory(why);
}

static bool print_member(FILE *file, const char *before, const char *text) {
  json_t *string = json_string(text);
  (void)fputs(before, file);
  bool is_printed = json_dumpf(string, file, JSON_ENCODE_ANY) == 0;
  json_decref(string);
  return is_printed;
}

/* Data is printed straight from the array: jansson has no unsigned 64-bit numbers, and its tree of a large
 * tensor would cost more than the text. */
static void print_data(FILE *file, const request_output *output, size_t rows) {
  xrt_type type = output->tensor->type;
  size_t count = tensor_elements(output->tensor, rows), step = xrt_type_size(type);
  for (size_t i = 0; i < count; i++) {
    if (i) (void)fputc(',', file);
    element_print(type, (const char *)output->data + i * step, file);
  }
}

static bool print_output(FILE *file, const request_output *output, size_t rows) {
  const tensor *result = output->tensor;
  if (!print_member(file, "{\"name\":", result->name)) return false;
  (void)fprintf(file, ",\"datatype\":\"%s\",\"shape\":[", datatype_name(result->type));
  for (size_t axis = 0; axis < result->rank; axis++) {
    (void)fprintf(file, "%s%" PRId64, axis ? "," : "", tensor_dimension(result, axis, rows));
  }
  if (output->is_binary) {
    (void)fprintf(file, "],\"parameters\":{\"binary_data_size\":%zu}}", tensor_bytes(result, rows));
  } else {
    (void)fputs("],\"data\":[", file);
    print_data(file, output, rows);
    (void)fputs("]}", file);
  }
  return true;
}

static bool print_json(FILE *file, const request *answered) {
  if (!print_member(file, "{\"model_name\":", answered->signature->name)) return false;
  if (answered->id && !print_member(file, ",\"id\":", json_string_value(answered->id))) return false;
  (void)fputs(",\"model_version\":\"" MODEL_VERSION "\",\"outputs\":[", file);
  for (size_t i = 0; i < answered->output_count; i++) {
    if (i) (void)fputc(',', file);
    if (!print_output(file, &answered->outputs[i], answered->rows)) return false;
  }
  return fputs("]}", file) != EOF;
}

bool response_from_request(response *self, const request *answered, failure *why) {
  FILE *file = response_open(self, json_content);
  bool is_whole = file && print_json(file, answered);
  for (size_t i = 0; is_whole && i < answered->output_count; i++) {
    const request_output *output = &answered->outputs[i];
    if (!output->is_binary) continue;
    if (!self->json_size) self->json_size = ftell(file);
    self->content_type = "application/octet-stream";
    size_t size = tensor_bytes(output->tensor, answered->rows);
    is_whole = fwrite(output->data, 1, size, file) == size;
  }
  return response_close(file, why) && (is_whole || fail_for_memory(why));
}
