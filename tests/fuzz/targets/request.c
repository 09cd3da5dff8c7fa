/* The server's reader of inference requests, and its writer of the answers.
 *
 * An input is a byte that chooses the function, the value of the header with the JSON's length, a newline and
 * the body. The byte's top bit says that the body is compressed. */
#include <stdlib.h>

#include "frontends/server/answer.h"
#include "frontends/server/body.h"
#include "frontends/server/datatype.h"
#include "frontends/server/traffic.h"
#include "tests/fuzz/fuzz.h"

enum { COMPRESSED = 0x80, PIECE_BYTES = 50 };

static const int64_t dimensions[] = {2, -1, 3}, empty[] = {0, 2};
static const int32_t named[] = {-1, 0, -1}, fixed[] = {-1, -1};

#define TENSOR(...) (&(const xrt_model_tensor){__VA_ARGS__})
#define ROWS(name, type) TENSOR(name, type, 1, dimensions + 1, named + 1)
static const xrt_model_tensor *const tensors[] = {
    TENSOR("x", XRT_TYPE_F32, 3, dimensions, named),
    ROWS("mask", XRT_TYPE_PRED),
    TENSOR("seed", XRT_TYPE_U64),
    ROWS("h", XRT_TYPE_F16),
    ROWS("b", XRT_TYPE_BF16),
    ROWS("d", XRT_TYPE_F64),
    ROWS("i", XRT_TYPE_S8),
    ROWS("l", XRT_TYPE_S64),
    ROWS("c", XRT_TYPE_C64),
    TENSOR("\"\xc3\xa9\"", XRT_TYPE_U16, 2, empty, fixed),
};

/* Each gives back its inputs. */
#define ECHO(first, count)                                                        \
  {                                                                               \
    .input_count = (count), .output_count = (count), .inputs = tensors + (first), \
    .outputs = tensors + (first)                                                  \
  }
static const xrt_model_function functions[] = {ECHO(0, 2), ECHO(2, 1), ECHO(3, 3), ECHO(6, 2), ECHO(8, 2)};

static void check_refusal(const failure *why) {
  FUZZ_CHECK(why->kind == FAILURE_INVALID || why->kind == FAILURE_TOO_LARGE);
  FUZZ_CHECK(*why->message && is_utf8(why->message) && !strchr(why->message, '\n'));
}

/* What is written must be read back as the same elements, but for the bits of a NaN or of a bad boolean. */
static void check_data(xrt_type type, const char *elements, size_t size, const json_t *data) {
  size_t step = xrt_type_size(type);
  FUZZ_CHECK(json_array_size(data) == size / step);
  for (size_t i = 0; i < json_array_size(data); i++) {
    char text[32];
    uint64_t element;
    size_t length = element_print(type, elements + i * step, text) - text, quotes = *text == '"';
    FUZZ_CHECK(length <= element_max_length(type));
    if (type == XRT_TYPE_PRED || (quotes && text[1] == 'N')) continue;
    FUZZ_CHECK(element_from_text(type, text + quotes, length - 2 * quotes, &element));
    FUZZ_CHECK(memcmp(&element, elements + i * step, step) == 0);
  }
}

static void check_answer(request *asked, int64_t rows) {
  failure why;
  answer result;
  response sent;
  FUZZ_CHECK(answer_prepare(&result, asked, "m", &rows, &why));
  for (size_t i = 0; i < asked->wanted_count; i++) {
    const xrt_value *output = &asked->outputs[asked->wanted[i].index];
    memcpy(output->data, asked->inputs[asked->wanted[i].index].data, output->size);
  }
  FUZZ_CHECK(answer_finish(&result, &sent, &why));
  size_t at = sent.json_size ? sent.json_size : sent.size;
  json_t *root = json_loadb(sent.body, at, JSON_DECODE_INT_AS_REAL, NULL);
  FUZZ_CHECK(root && (!asked->id || strcmp(asked->id, json_string_value(json_object_get(root, "id"))) == 0));
  for (size_t i = 0; i < asked->wanted_count; i++) {
    const xrt_value *input = &asked->inputs[asked->wanted[i].index];
    const json_t *entry = json_array_get(json_object_get(root, "outputs"), i);
    if (asked->wanted[i].is_binary) {
      FUZZ_CHECK(memcmp(sent.body + at, input->data, input->size) == 0);
      at += input->size;
    } else {
      check_data(input->type, input->data, input->size, json_object_get(entry, "data"));
    }
  }
  FUZZ_CHECK(at == sent.size);
  json_decref(root);
  sent.free_block(sent.block);
  answer_release(&result);
}

/* Stands in for the runner's check. It gives -1 if the inputs disagree. */
static int64_t rows_of(const request *asked) {
  int64_t rows = -1;
  for (size_t i = 0; i < asked->function->input_count; i++) {
    const xrt_value *value = &asked->inputs[i];
    for (size_t axis = 0; axis < value->rank; axis++) {
      if (asked->function->inputs[i]->sizes[axis] < 0) continue;
      if (rows >= 0 && rows != value->dimensions[axis]) return -1;
      rows = value->dimensions[axis];
    }
  }
  return XRT_MAX(rows, 0);
}

static void try_body(const xrt_model_function *function, const body *received, const char *json_length) {
  /* Of the exact size, so that the sanitizer sees a read past the padding. */
  size_t size = received->size + DOCUMENT_PADDING;
  char *text = received->size ? memcpy(malloc(size), received->data, size) : NULL;
  failure why;
  request asked;
  if (!request_parse(&asked, text, received->size, json_length, &why) ||
      !request_bind(&asked, function, &why)) {
    check_refusal(&why);
  } else if (rows_of(&asked) >= 0) {
    check_answer(&asked, rows_of(&asked));
  }
  request_release(&asked);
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
    const xrt_model_function *function = &functions[(*input.data & ~COMPRESSED) % XRT_COUNT(functions)];
    try_body(function, &received, *json_length ? json_length : NULL);
  } else {
    check_refusal(&why);
  }
  body_release(&received);
  free(json_length);
  FUZZ_CHECK(traffic.buffered_bytes == 0);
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
  add_request(1, "{'parameters':{'sequence_id':'s','sequence_start':true,'timeout':1.0},'inputs':["
              INPUT("seed", "UINT64", "[]", "'data':18446744073709551615") "]}", 0);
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
