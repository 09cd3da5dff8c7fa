/* The server's reader of inference requests, and its writer of the answers.
 *
 * An input is a byte that chooses the function, the value of the header with the JSON's length, a newline and
 * the body. The byte's top bit says that the body is compressed. */
#include <stdlib.h>

#include "frontends/server/body.h"
#include "frontends/server/datatype.h"
#include "frontends/server/document.h"
#include "frontends/server/response.h"
#include "tests/fuzz/fuzz.h"

enum { COMPRESSED = 0x80, PIECE_BYTES = 50 };

static const int64_t dimensions[] = {2, 1, 3}, empty[] = {0, 2};

static tensor tensors[] = {
    {"x", XRT_TYPE_F32, 3, dimensions, 1},
    {"mask", XRT_TYPE_PRED, 1, dimensions, 0},
    {"seed", XRT_TYPE_U64, 0, NULL, XRT_NO_BATCH_AXIS},
    {"h", XRT_TYPE_F16, 1, dimensions, 0},
    {"b", XRT_TYPE_BF16, 1, dimensions, 0},
    {"d", XRT_TYPE_F64, 1, dimensions, 0},
    {"i", XRT_TYPE_S8, 1, dimensions, 0},
    {"l", XRT_TYPE_S64, 1, dimensions, 0},
    {"c", XRT_TYPE_C64, 1, dimensions, 0},
    {"\"\xc3\xa9\"", XRT_TYPE_U16, 2, empty, XRT_NO_BATCH_AXIS},
};
static size_t batch_sizes[] = {1, 2, 4};

/* Each gives back its inputs. */
#define ECHO(first, count, is_by_rows) \
  { "m", {tensors + (first), count}, {tensors + (first), count}, batch_sizes, 3, is_by_rows }
static const signature functions[] = {ECHO(0, 2, true), ECHO(2, 1, false), ECHO(3, 3, true), ECHO(6, 2, true),
                                      ECHO(8, 2, false)};

static void check_refusal(const failure *why) {
  FUZZ_CHECK(why->code == HTTP_BAD_REQUEST || why->code == HTTP_TOO_LARGE);
  FUZZ_CHECK(*why->message && is_utf8(why->message) && !strchr(why->message, '\n'));
}

/* What is written must be read back as the same elements. */
static void check_data(const request_output *output, const json_t *data, size_t rows) {
  xrt_type type = output->tensor->type;
  FUZZ_CHECK(json_array_size(data) == tensor_elements(output->tensor, rows));
  for (size_t i = 0; i < json_array_size(data); i++) {
    const char *text = json_string_value(json_array_get(data, i));
    uint64_t element;
    if (text && strcmp(text, "NaN") == 0) continue;
    FUZZ_CHECK(element_from_json(type, json_array_get(data, i), &element));
    FUZZ_CHECK(memcmp(&element, (char *)output->data + i * xrt_type_size(type), xrt_type_size(type)) == 0);
  }
}

static void check_answer(const request *work) {
  size_t binary_size = 0;
  for (const request_output *each = work->outputs; each < work->outputs + work->output_count; each++) {
    size_t size = tensor_bytes(each->tensor, work->rows);
    memcpy(each->data, work->inputs[each->tensor - work->signature->inputs.items].data, size);
    if (each->is_binary) binary_size += size;
  }
  failure why;
  response answer;
  FUZZ_CHECK(response_from_request(&answer, work, &why));
  size_t json_size = answer.json_size ? answer.json_size : answer.size;
  json_t *root = document_parse(answer.body, json_size, SIZE_MAX, &why);
  FUZZ_CHECK(root && answer.size == json_size + binary_size);
  FUZZ_CHECK(!work->id || json_equal(work->id, json_object_get(root, "id")));
  for (size_t i = 0; i < work->output_count; i++) {
    const json_t *entry = json_array_get(json_object_get(root, "outputs"), i);
    if (!work->outputs[i].is_binary)
      check_data(&work->outputs[i], json_object_get(entry, "data"), work->rows);
  }
  json_decref(root);
  free(answer.body);
}

static void try_body(const signature *function, const body *received, const char *json_length) {
  /* Of the exact size, so that the sanitizer sees a read past the end. */
  char *text = received->size ? memcpy(malloc(received->size), received->data, received->size) : NULL;
  failure why;
  request work;
  if (request_parse(&work, function, text, received->size, json_length, &why)) {
    FUZZ_CHECK(work.rows >= 1 && work.rows <= signature_max_rows(function));
    check_answer(&work);
  } else {
    check_refusal(&why);
  }
  request_release(&work);
  free(text);
}

void fuzz_one(xrt_bytes input) {
  static const settings options = {.max_request_bytes = 1 << 16, .max_buffered_bytes = 1 << 16};
  const char *start = (const char *)input.data, *end = start + input.size;
  const char *newline = input.size ? memchr(start + 1, '\n', input.size - 1) : NULL;
  if (!newline) return;
  char *json_length = strndup(start + 1, newline - start - 1);
  failure why;
  body received;
  bool is_whole = body_init(&received, &options, NULL, *input.data & COMPRESSED ? "deflate" : NULL, &why);
  for (const char *at = newline + 1; is_whole && at < end; at += XRT_MIN(PIECE_BYTES, end - at)) {
    is_whole = body_append(&received, at, XRT_MIN(PIECE_BYTES, end - at), &why);
  }
  if (is_whole && body_finish(&received, &why)) {
    const signature *function = &functions[(*input.data & ~COMPRESSED) % XRT_COUNT(functions)];
    try_body(function, &received, *json_length ? json_length : NULL);
  } else {
    check_refusal(&why);
  }
  body_release(&received);
  free(json_length);
}

/* The JSON is written with single quotes. */
static void add_request(size_t function, const char *json, size_t binary_size) {
  char *text = (char *)bytes_allocate(strlen(json)), length[24] = "\n";
  for (size_t i = 0; json[i]; i++) text[i] = json[i] == '\'' ? '"' : json[i];
  if (binary_size) (void)snprintf(length, sizeof length, "%zu\n", strlen(json));
  xrt_bytes content = JOIN((xrt_bytes){(uint8_t *)text, strlen(json)}, zeros(binary_size));
  fuzz_add_seed(JOIN(little_endian(function, 1), xrt_bytes_of(length), content));
  fuzz_add_seed(
      JOIN(little_endian(function | COMPRESSED, 1), xrt_bytes_of(length), compressed(CODEC_ZLIB, content)));
}

#define INPUT(name, datatype, shape, rest) \
  "{'name':'" name "','datatype':'" datatype "','shape':" shape "," rest "}"
#define BINARY(size) "'parameters':{'binary_data_size':" #size "}"

void fuzz_seeds(void) {
  /* clang-format off */
  add_request(0, "{'id':'a\\u00e9','inputs':["
               INPUT("x", "FP32", "[2,1,3]", "'data':[[[1,-2.5,NaN]],[[1e-45,3e38,-0.0]]]") ","
              INPUT("mask", "BOOL", "[1]", "'data':[true]") "],'outputs':[{'name':'mask'},{'name':'x'}]}", 0);
  add_request(0, "{'inputs':[" INPUT("mask", "BOOL", "[3]", BINARY(3)) "," INPUT("x", "FP32", "[2,3,3]", BINARY(72))
              "],'outputs':[{'name':'x','parameters':{'binary_data':false,'classification':null}}]}", 75);
  add_request(1, "{'inputs':[" INPUT("seed", "UINT64", "[]", "'data':18446744073709551615") "]}", 0);
  add_request(2, "{'inputs':[" INPUT("h", "FP16", "[2]", "'data':[65504,6e-8]") ","
              INPUT("b", "BF16", "[2]", "'data':[-Infinity,'1.5']") ","
              INPUT("d", "FP64", "[2]", "'data':[5e-324,1.7976931348623157e308]") "]}", 0);
  add_request(2, "{'inputs':[" INPUT("h", "FP16", "[4]", BINARY(8)) "," INPUT("b", "BF16", "[4]", BINARY(8)) ","
              INPUT("d", "FP64", "[4]", BINARY(32)) "]}", 48);
  add_request(3, "{'inputs':[" INPUT("i", "INT8", "[2]", "'data':[-128,'127']") ","
              INPUT("l", "INT64", "[2]", "'data':[-9223372036854775808,7]") "]}", 0);
  add_request(4, "{'parameters':{'binary_data_output':true},'inputs':[" INPUT("c", "c64", "[2]", BINARY(16)) ","
              INPUT("\\'\\u00e9\\'", "UINT16", "[0,2]", "'data':[]") "]}", 16);
  /* clang-format on */
}
