/* UBJSON, and the serialized cuDNN graphs that are written in it, and the JSON of their plans. */
#include "tests/fuzz/fuzz.h"
#include "thunks/dnn/frontend.h"
#include "thunks/dnn/saved_graph.h"
#include "thunks/dnn/ubjson.h"

static void walk(xrt_ubjson value) {
  double number;
  (void)xrt_ubjson_number(value, &number);
  xrt_ubjson_cursor cursor = xrt_ubjson_open(value);
  xrt_bytes key;
  for (xrt_ubjson element; xrt_ubjson_next(&cursor, &key, &element); walk(element)) {
    fuzz_touch(key.data, key.size);
    fuzz_touch(element.payload.data, element.payload.size);
  }
  FUZZ_CHECK(cursor.left == 0 && (cursor.closer == 0 || cursor.rest.size == 0));
}

void fuzz_one(xrt_bytes input) {
  xrt_ubjson root;
  if (xrt_ubjson_read(input, &root)) walk(root);
  xrt_arena arena = {0};
  xrt_frontend_graph graph;
  xrt_error error;
  xrt_graph_spec spec = {.arena = &arena};
  xrt_status status = xrt_saved_graph_read(input, &spec, &error);
  if (status != XRT_OK) fuzz_check_refusal(status, &error);
  status = xrt_frontend_graph_read(&arena, input, &graph, &error);
  if (status != XRT_OK) fuzz_check_refusal(status, &error);
  for (size_t i = 0; status == XRT_OK && i < graph.temporary_count; i++) {
    const xrt_frontend_temporary *temporary = &graph.temporaries[i];
    FUZZ_CHECK(temporary->offset + temporary->size <= graph.workspace_size);
    if (temporary->floats) fuzz_touch(temporary->floats, temporary->size);
  }
  xrt_arena_free(&arena);
}

/* Lengths are in octal. */
#define COMMON "{U\22cudnn_backend_dataSU\2{}U\21fe_workspace_sizeI\1\0U\21variant_pack_uids[$i#i\3\1\2\3"

void fuzz_seeds(void) {
  fuzz_add_seed(LITERAL(
      "{\"operationGraph\":{\"tensors\":[{\"name\":\"1\",\"dataType\":\"CUDNN_DATA_FLOAT\",\"dim\":[2,1],"
      "\"isVirtual\":false,\"vectDim\":-1,\"isRagged\":[{\"name\":\"2\"}]}],\"nodes\":[{\"operation\":"
      "\"CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR\",\"pointwiseMode\":\"CUDNN_POINTWISE_EXP\","
      "\"alpha1\":1.0,\"X\":\"1\",\"Y\":\"2\"}]}}"));
  fuzz_add_seed(LITERAL(COMMON "U\16pass_by_values[[i\4{U\5indexi\3U\5valueSU\0103F800000}]]"
                               "U\31variant_pack_replacements[[i\1[i\5i\20]]]"
                               "U\27workspace_modifications[[i\6[i\0i\0[SU\0103F800000]]]]}"));
  fuzz_add_seed(LITERAL(COMMON "U\16pass_by_values{U\0014{U\5indexi\4U\5valueD?\360\0\0\0\0\0\0}}"
                               "U\27workspace_modifications{#U\1U\0016[i\1i\0[dC\0\0\0]]}"));
  fuzz_add_seed(LITERAL("[NZTFCaHi\0011l\0\0\0\1L\377\377\377\377\377\377\377\377{$[#i\1i\0]]"));
}
