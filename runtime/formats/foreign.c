#include "runtime/formats/foreign.h"

#include <ctype.h>

#include "runtime/formats/wire.h"

#define MLIR_MAGIC "ML\xefR"
#define TENSORS_REMEDY "it holds tensors; give it as the inputs, and the compiled executable as the model"
#define CONVERT_REMEDY \
  "xrt runs only what XLA has compiled; write or convert the model in JAX, then " XRT_COMPILE_REMEDY

enum { SNIFFED_BYTES = 64 << 10 };

static bool contains(xrt_bytes bytes, const char *text) {
  return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

static bool is_text_with(xrt_bytes file, const char *text) {
  xrt_bytes head = {file.data, XRT_MIN(file.size, SNIFFED_BYTES)};
  for (size_t i = 0; i < head.size; i++) {
    if (head.data[i] < ' ' && !isspace(head.data[i])) return false;
  }
  return contains(head, text);
}

static bool is_empty(xrt_bytes file) {
  return file.size == 0;
}

bool xrt_safetensors_matches(xrt_bytes file) {
  return file.size > 8 && xrt_little_endian(file.data, 8) <= UINT32_MAX && file.data[8] == '{';
}

/* A flatbuffer, which starts with the short offset of its root, around MLIR bytecode. */
static bool is_jax_export(xrt_bytes file) {
  return file.size > 4 && xrt_little_endian(file.data, 4) < 1024 && contains(file, MLIR_MAGIC);
}

/* A ModelProto starts with its IR version, and has a graph. */
static bool is_onnx(xrt_bytes file) {
  enum { VERSION_TAG = 0x08, GRAPH = 7 };
  return file.size && file.data[0] == VERSION_TAG && xrt_wire_find_bytes(file, GRAPH).size;
}

static bool is_tflite(xrt_bytes file) {
  return file.size > 8 && memcmp(file.data + 4, "TFL3", 4) == 0;
}

static bool is_hlo_text(xrt_bytes file) {
  return is_text_with(file, "HloModule ") || is_text_with(file, "ENTRY ");
}

static bool is_mlir_text(xrt_bytes file) {
  return is_text_with(file, "func.func") || is_text_with(file, "stablehlo.") ||
         is_text_with(file, "module @");
}

static bool is_ptx(xrt_bytes file) {
  return is_text_with(file, ".target sm_");
}

static bool is_web_page(xrt_bytes file) {
  return is_text_with(file, "<html") || is_text_with(file, "<!DOCTYPE html") ||
         is_text_with(file, "<!doctype html");
}

static bool is_text(xrt_bytes file) {
  return is_text_with(file, "");
}

static const struct {
  const char *magic;
  bool (*matches)(xrt_bytes file);
  xrt_foreign_kind kind;
} kinds[] = {
    {NULL, is_empty, {"an empty file", "copy or save it again", true}},
    {"version https://git-lfs", NULL, {"a Git LFS pointer", "fetch the real file with `git lfs pull`", true}},
    {MLIR_MAGIC, NULL, {"StableHLO (MLIR bytecode)", XRT_COMPILE_REMEDY}},
    {"\x93NUMPY", NULL, {"a NumPy .npy file", TENSORS_REMEDY}},
    {"PK\x03\x04",
     NULL,
     {"a zip archive, such as .npz or a PyTorch checkpoint", "unpack the executable, if it holds one"}},
    {"\x1f\x8b", NULL, {"a gzip file", "unpack it with gunzip", true}},
    {"\177ELF", NULL, {"an ELF file, such as a cubin or a shared library", CONVERT_REMEDY}},
    {"GGUF", NULL, {"a GGUF model", CONVERT_REMEDY}},
    {NULL, xrt_safetensors_matches, {"a safetensors file", TENSORS_REMEDY}},
    {NULL, is_tflite, {"a TensorFlow Lite model", CONVERT_REMEDY}},
    {NULL,
     is_jax_export,
     {"a jax.export artifact, which holds StableHLO",
      "load it with jax.export.deserialize, then " XRT_COMPILE_REMEDY}},
    {NULL, is_onnx, {"an ONNX model", CONVERT_REMEDY}},
    {NULL, is_web_page, {"a web page", "download the raw file instead", true}},
    {NULL, is_hlo_text, {"HLO text", XRT_COMPILE_REMEDY}},
    {NULL, is_mlir_text, {"StableHLO (MLIR text)", XRT_COMPILE_REMEDY}},
    {NULL, is_ptx, {"PTX text", CONVERT_REMEDY}},
    {NULL, is_text, {"a text file", CONVERT_REMEDY}},
};

const xrt_foreign_kind *xrt_foreign_identify(xrt_bytes file) {
  for (size_t i = 0; i < XRT_COUNT(kinds); i++) {
    if (kinds[i].magic ? xrt_bytes_start_with(file, kinds[i].magic) : kinds[i].matches(file))
      return &kinds[i].kind;
  }
  return NULL;
}
