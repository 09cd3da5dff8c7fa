#include "frontends/cli/arrays/npy_header.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/cli/arrays/elements.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"

enum { MAGIC_BYTES = sizeof NPY_MAGIC - 1, MAX_HEADER_BYTES = 1 << 20, MAX_RANK = 64, DATA_ALIGNMENT = 64 };

static const struct {
  const char *code;
  const char *name;
} types[] = {
    [XRT_TYPE_PRED] = {"b1", "bool"},     [XRT_TYPE_S8] = {"i1", "int8"},
    [XRT_TYPE_S16] = {"i2", "int16"},     [XRT_TYPE_S32] = {"i4", "int32"},
    [XRT_TYPE_S64] = {"i8", "int64"},     [XRT_TYPE_U8] = {"u1", "uint8"},
    [XRT_TYPE_U16] = {"u2", "uint16"},    [XRT_TYPE_U32] = {"u4", "uint32"},
    [XRT_TYPE_U64] = {"u8", "uint64"},    [XRT_TYPE_F16] = {"f2", "float16"},
    [XRT_TYPE_F32] = {"f4", "float32"},   [XRT_TYPE_F64] = {"f8", "float64"},
    [XRT_TYPE_C64] = {"c8", "complex64"}, [XRT_TYPE_C128] = {"c16", "complex128"},
};

const char *numpy_type_name(xrt_type type) {
  return (size_t)type < COUNT(types) ? types[type].name : NULL;
}

static bool take(char **text, const char *word) {
  while (isspace((unsigned char)**text)) ++*text;
  if (strncmp(*text, word, strlen(word)) != 0) return false;
  *text += strlen(word);
  return true;
}

/* Ends the string in place. */
static const char *take_string(char **text) {
  if (!take(text, "'") && !take(text, "\"")) return NULL;
  char *start = *text, *end = strchr(start, start[-1]);
  if (!end) return NULL;
  *end = '\0';
  *text = end + 1;
  return start;
}

static bool take_type(char **text, stored_array *stored) {
  const char *description = take_string(text);
  if (!description) return false;
  stored->type_text = pool_format("NumPy's '%.40s'", description);
  stored->is_big_endian = description[0] == '>';
  const char *code = description + strspn(description, "<>|=");
  for (size_t type = 0; type < COUNT(types); type++) {
    if (types[type].code && strcmp(types[type].code, code) == 0) stored->array.type = (xrt_type)type;
  }
  /* What ml_dtypes saves. */
  if (strcmp(code, "f1") == 0) stored->array.type = XRT_TYPE_F8E5M2;
  if (strcmp(code, "V1") == 0 || strcmp(code, "V2") == 0) stored->opaque_size = (size_t)(code[1] - '0');
  if (stored->array.type != XRT_TYPE_INVALID) stored->type_text = xrt_type_name(stored->array.type);
  return true;
}

static bool take_shape(char **text, xrt_array *array) {
  int64_t dimensions[MAX_RANK];
  TRY(take(text, "("));
  for (array->rank = 0; !take(text, ")"); array->rank++) {
    TRY(array->rank < MAX_RANK && isdigit((unsigned char)**text));
    errno = 0;
    dimensions[array->rank] = strtoll(*text, text, 10);
    (void)take(text, "L"); /* Python 2 marked long integers. */
    TRY(!errno && (take(text, ",") || **text == ')'));
  }
  array->dimensions = memcpy(POOL_NEW(int64_t, array->rank), dimensions, array->rank * sizeof *dimensions);
  return true;
}

static bool take_entry(char **text, const char *key, stored_array *stored) {
  if (strcmp(key, "descr") == 0) return !stored->type_text && take_type(text, stored);
  if (strcmp(key, "shape") == 0) return !stored->array.dimensions && take_shape(text, &stored->array);
  TRY(strcmp(key, "fortran_order") == 0);
  stored->is_column_major = take(text, "True");
  return stored->is_column_major || take(text, "False");
}

static bool parse_dictionary(char *text, stored_array *stored) {
  TRY(take(&text, "{"));
  size_t entry_count = 0;
  for (; !take(&text, "}"); entry_count++) {
    const char *key = take_string(&text);
    TRY(key && take(&text, ":"));
    if (strcmp(key, "descr") == 0 && take(&text, "[")) {
      /* No program takes records, so nothing more needs to be known. */
      stored->type_text = "a NumPy record type";
      return true;
    }
    TRY(take_entry(&text, key, stored));
    (void)take(&text, ",");
  }
  return entry_count == 3 && stored->type_text && stored->array.dimensions;
}

static bool compute_size(stored_array *stored) {
  xrt_array *array = &stored->array;
  array->size = stored->opaque_size ? stored->opaque_size : xrt_type_size(array->type);
  for (size_t i = 0; i < array->rank; i++) {
    TRY(!__builtin_mul_overflow(array->size, array->dimensions[i], &array->size));
  }
  return true;
}

const char *npy_header_read(FILE *file, stored_array *stored) {
  static const char truncated[] = "it ends inside its .npy header";
  uint8_t start[MAGIC_BYTES + 2];
  if (fread(start, sizeof start, 1, file) != 1) return truncated;
  if (memcmp(start, NPY_MAGIC, MAGIC_BYTES) != 0) return "it does not start as a .npy file does";
  int version = start[MAGIC_BYTES];
  if (version < 1 || version > 3) return "its .npy version is not 1, 2 or 3";
  uint32_t length = 0;
  if (fread(&length, version == 1 ? 2 : 4, 1, file) != 1) return truncated;
  length = le32toh(length);
  if (length > MAX_HEADER_BYTES) return "its .npy header is past the limit of 1 MiB";
  char *text = allocated(calloc(length + 1, 1));
  const char *fault = NULL;
  if (fread(text, 1, length, file) != length) {
    fault = truncated;
  } else if (!parse_dictionary(text, stored) || !compute_size(stored)) {
    fault = "its .npy header is not valid";
  }
  free(text);
  return fault;
}

static const char *describe_type(xrt_type type) {
  if (kind_of(type) != ELEMENT_FLOAT) type = carrier_type(type);
  size_t size = xrt_type_size(type);
  if (!numpy_type_name(type)) return pool_format("|V%zu", size);
  return pool_format("%c%s", size == 1 ? '|' : '<', types[type].code);
}

void npy_header_write(FILE *file, const xrt_array *array) {
  static const char start[] = NPY_MAGIC "\x01"; /* With its terminator, version 1.0. */
  const char *text =
      pool_format("{'descr': '%s', 'fortran_order': False, 'shape': (%s%s), }", describe_type(array->type),
                  format_numbers(array->dimensions, array->rank), array->rank == 1 ? "," : "");
  size_t before = sizeof start + sizeof(uint16_t);
  size_t length = (before + strlen(text)) / DATA_ALIGNMENT * DATA_ALIGNMENT + DATA_ALIGNMENT - before;
  uint16_t stored_length = htole16((uint16_t)length);
  (void)fwrite(start, sizeof start, 1, file);
  (void)fwrite(&stored_length, sizeof stored_length, 1, file);
  (void)fprintf(file, "%-*s\n", (int)length - 1, text);
}
