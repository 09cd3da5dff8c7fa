#include "thunks/custom_call/attributes.h"

#include <stdlib.h>

#include "proto/custom_call.pb.h"

enum { MAX_DICTIONARY_DEPTH = 16 };

static xrt_status decode_dictionary(xrt_decoder *decoder, xrt_bytes bytes, int depth,
                                    xrt_ffi_attributes *out_attributes);

/* The file widens numbers. Both it and the host are little-endian, so the first bytes are the value. */
static void *narrow(xrt_arena *arena, xrt_type type, const void *wide, size_t count) {
  size_t size = xrt_type_size(type);
  uint8_t *values = xrt_arena_allocate(arena, count, size);
  for (size_t i = 0; values && i < count; i++) {
    memcpy(values + i * size, (const uint8_t *)wide + i * sizeof(int64_t), size);
  }
  return values;
}

#define NUMBER_FIELDS(X) \
  X(i8, S8)              \
  X(i16, S16) X(i32, S32) X(i64, S64) X(u8, U8) X(u16, U16) X(u32, U32) X(u64, U64) X(f32, F32) X(f64, F64)

static xrt_status decode_scalar(xrt_decoder *decoder, const xla_ScalarProto *proto, void **out_value) {
#define CHOICE(field, type) {proto->has_##field, XRT_TYPE_##type, &proto->field},
  const struct {
    bool is_set;
    xrt_type type;
    const void *value;
  } choices[] = {CHOICE(b, PRED) NUMBER_FIELDS(CHOICE)};
#undef CHOICE
  for (size_t i = 0; i < XRT_COUNT(choices); i++) {
    if (!choices[i].is_set) continue;
    xrt_ffi_scalar *scalar = XRT_NEW(decoder->arena, xrt_ffi_scalar, 1);
    void *value = narrow(decoder->arena, choices[i].type, choices[i].value, 1);
    if (!scalar || !value) return xrt_fail_memory(decoder->error);
    *scalar = (xrt_ffi_scalar){choices[i].type, value};
    *out_value = scalar;
    return XRT_OK;
  }
  return xrt_malformed(decoder, "a scalar attribute has no value");
}

static xrt_status decode_array(xrt_decoder *decoder, const xla_ArrayProto *proto, void **out_value) {
#define CHOICE(field, type) {proto->has_##field, XRT_TYPE_##type, proto->field.values},
  const struct {
    bool is_set;
    xrt_type type;
    xrt_pb_numbers numbers;
  } choices[] = {NUMBER_FIELDS(CHOICE)};
#undef CHOICE
  for (size_t i = 0; i < XRT_COUNT(choices); i++) {
    if (!choices[i].is_set) continue;
    xrt_pb_numbers numbers = choices[i].numbers;
    xrt_ffi_array *array = XRT_NEW(decoder->arena, xrt_ffi_array, 1);
    void *values = narrow(decoder->arena, choices[i].type, numbers.values, numbers.count);
    if (!array || !values) return xrt_fail_memory(decoder->error);
    *array = (xrt_ffi_array){choices[i].type, numbers.count, values};
    *out_value = array;
    return XRT_OK;
  }
  return xrt_malformed(decoder, "an array attribute has no type");
}

/* With a NUL after it, which some handlers count on. */
static xrt_ffi_span *copy_text(xrt_arena *arena, xrt_bytes text) {
  xrt_ffi_span *span = XRT_NEW(arena, xrt_ffi_span, 1);
  if (!span) return NULL;
  *span = (xrt_ffi_span){xrt_arena_string(arena, text), text.size};
  return span->data ? span : NULL;
}

static xrt_status decode_value(xrt_decoder *decoder, const xla_AttributeProto *proto, int depth,
                               xrt_ffi_attribute_kind *out_kind, void **out_value) {
  if (proto->has_scalar) {
    *out_kind = XRT_FFI_SCALAR;
    return decode_scalar(decoder, &proto->scalar, out_value);
  }
  if (proto->has_array) {
    *out_kind = XRT_FFI_ARRAY;
    return decode_array(decoder, &proto->array, out_value);
  }
  if (proto->str.data) {
    *out_kind = XRT_FFI_STRING;
    *out_value = copy_text(decoder->arena, proto->str);
    return *out_value ? XRT_OK : xrt_fail_memory(decoder->error);
  }
  if (!proto->dict.data) return xrt_malformed(decoder, "an attribute has no value");
  *out_kind = XRT_FFI_DICTIONARY;
  *out_value = XRT_NEW(decoder->arena, xrt_ffi_attributes, 1);
  if (!*out_value) return xrt_fail_memory(decoder->error);
  return decode_dictionary(decoder, proto->dict, depth + 1, *out_value);
}

typedef struct {
  xrt_ffi_span *name;
  xrt_ffi_attribute_kind kind;
  void *value;
} attribute;

static int compare_names(const void *left, const void *right) {
  const xrt_ffi_span *a = ((const attribute *)left)->name;
  const xrt_ffi_span *b = ((const attribute *)right)->name;
  int order = memcmp(a->data, b->data, XRT_MIN(a->size, b->size));
  return order ? order : (a->size > b->size) - (a->size < b->size);
}

static xrt_status decode_entry(xrt_decoder *decoder, xrt_bytes bytes, int depth, attribute *out_entry) {
  xla_AttrsEntry proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_AttrsEntry, &proto));
  out_entry->name = copy_text(decoder->arena, proto.key);
  if (!out_entry->name) return xrt_fail_memory(decoder->error);
  return decode_value(decoder, &proto.value, depth, &out_entry->kind, &out_entry->value);
}

static xrt_status decode_dictionary(xrt_decoder *decoder, xrt_bytes bytes, int depth,
                                    xrt_ffi_attributes *out_attributes) {
  if (depth > MAX_DICTIONARY_DEPTH) {
    return xrt_malformed(decoder, "its attributes nest more than %d deep", MAX_DICTIONARY_DEPTH);
  }
  xla_AttributesMapProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_AttributesMapProto, &proto));
  size_t count = proto.attrs.count;
  attribute *entries = XRT_NEW(decoder->arena, attribute, count);
  xrt_ffi_attributes sorted = {.head.size = sizeof sorted,
                               .count = (int64_t)count,
                               .kinds = XRT_NEW(decoder->arena, xrt_ffi_attribute_kind, count),
                               .names = XRT_NEW(decoder->arena, xrt_ffi_span *, count),
                               .values = XRT_NEW(decoder->arena, void *, count)};
  if (!entries || !sorted.kinds || !sorted.names || !sorted.values) return xrt_fail_memory(decoder->error);
  for (size_t i = 0; i < count; i++) XRT_TRY(decode_entry(decoder, proto.attrs.items[i], depth, &entries[i]));
  qsort(entries, count, sizeof *entries, compare_names);
  for (size_t i = 0; i < count; i++) {
    if (i && compare_names(&entries[i - 1], &entries[i]) == 0) {
      return xrt_malformed(decoder, "it has two attributes named \"%.120s\"", entries[i].name->data);
    }
    sorted.kinds[i] = entries[i].kind;
    sorted.names[i] = entries[i].name;
    sorted.values[i] = entries[i].value;
  }
  *out_attributes = sorted;
  return XRT_OK;
}

xrt_status xrt_attributes_decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_ffi_attributes *out_attributes) {
  return decode_dictionary(decoder, bytes, 0, out_attributes);
}

const void *xrt_attribute_find(const xrt_custom_call *call, const char *name, xrt_ffi_attribute_kind kind) {
  const xrt_ffi_attributes *attributes = &call->attributes;
  for (int64_t i = 0; i < attributes->count; i++) {
    if (attributes->kinds[i] == kind && strcmp(attributes->names[i]->data, name) == 0) {
      return attributes->values[i];
    }
  }
  return NULL;
}

xrt_status xrt_attribute_integer(xrt_decoder *decoder, const xrt_custom_call *call, const char *name,
                                 int64_t *out_value) {
  const xrt_ffi_scalar *scalar = xrt_attribute_find(call, name, XRT_FFI_SCALAR);
  if (!scalar || scalar->type > XRT_TYPE_U64) {
    return xrt_malformed(decoder, "it has no integer attribute \"%s\"", name);
  }
  size_t size = xrt_type_size(scalar->type);
  bool is_signed = scalar->type >= XRT_TYPE_S8 && scalar->type <= XRT_TYPE_S64;
  *out_value = is_signed && ((const int8_t *)scalar->value)[size - 1] < 0 ? -1 : 0;
  memcpy(out_value, scalar->value, size);
  return XRT_OK;
}

xrt_status xrt_attribute_flag(xrt_decoder *decoder, const xrt_custom_call *call, const char *name,
                              bool *out_value) {
  int64_t value;
  XRT_TRY(xrt_attribute_integer(decoder, call, name, &value));
  *out_value = value != 0;
  return XRT_OK;
}

xrt_status xrt_attribute_text(xrt_decoder *decoder, const xrt_custom_call *call, const char *name,
                              const char **out_text) {
  const xrt_ffi_span *text = xrt_attribute_find(call, name, XRT_FFI_STRING);
  if (!text) return xrt_malformed(decoder, "it has no text attribute \"%s\"", name);
  *out_text = text->data;
  return XRT_OK;
}
