#include "thunks/dnn/ubjson.h"

static bool take(xrt_bytes *rest, uint64_t size, xrt_bytes *out_taken) {
  if (size > rest->size) return false;
  *out_taken = (xrt_bytes){rest->data, size};
  if (size) *rest = (xrt_bytes){rest->data + size, rest->size - size};
  return true;
}

static bool take_if(xrt_bytes *rest, uint8_t expected) {
  xrt_bytes taken;
  return rest->size && rest->data[0] == expected && take(rest, 1, &taken);
}

/* Gives 0 at the end. 'N' is padding. */
static uint8_t take_marker(xrt_bytes *rest) {
  xrt_bytes taken;
  while (take_if(rest, 'N')) continue;
  return take(rest, 1, &taken) ? taken.data[0] : 0;
}

/* The bytes of a value of fixed size, or -1. */
static int width_of(uint8_t marker) {
  switch (marker) {
    case 'Z':
    case 'T':
    case 'F':
      return 0;
    case 'i':
    case 'U':
    case 'C':
      return 1;
    case 'I':
      return 2;
    case 'l':
    case 'd':
      return 4;
    case 'L':
    case 'D':
      return 8;
    default:
      return -1;
  }
}

static uint64_t big_endian(xrt_bytes bytes) {
  uint64_t bits = 0;
  for (size_t i = 0; i < bytes.size; i++) bits = bits << 8 | bytes.data[i];
  return bits;
}

bool xrt_ubjson_integer(xrt_ubjson value, int64_t *out_integer) {
  if (!value.marker || !strchr("iUIlL", value.marker)) return false;
  uint64_t bits = big_endian(value.payload);
  uint64_t sign = value.marker == 'U' ? 0 : (uint64_t)1 << (8 * value.payload.size - 1);
  *out_integer = (int64_t)((bits ^ sign) - sign);
  return true;
}

bool xrt_ubjson_number(xrt_ubjson value, double *out_number) {
  int64_t integer;
  if (xrt_ubjson_integer(value, &integer)) {
    *out_number = (double)integer;
  } else if (value.marker == 'D') {
    memcpy(out_number, &(uint64_t){big_endian(value.payload)}, sizeof *out_number);
  } else if (value.marker == 'd') {
    float single;
    memcpy(&single, &(uint32_t){(uint32_t)big_endian(value.payload)}, sizeof single);
    *out_number = single;
  } else {
    return false;
  }
  return true;
}

static bool take_length(xrt_bytes *rest, int64_t *out_length) {
  xrt_ubjson length = {take_marker(rest)};
  int width = width_of(length.marker);
  return width > 0 && take(rest, (uint64_t)width, &length.payload) &&
         xrt_ubjson_integer(length, out_length) && *out_length >= 0;
}

static bool take_text(xrt_bytes *rest, xrt_bytes *out_text) {
  int64_t length;
  return take_length(rest, &length) && take(rest, (uint64_t)length, out_text);
}

static bool take_header(xrt_ubjson container, xrt_ubjson_cursor *cursor) {
  *cursor = (xrt_ubjson_cursor){
      .rest = container.payload, .closer = container.marker == '[' ? ']' : '}', .element = 0, .left = -1};
  if (take_if(&cursor->rest, '$')) {
    cursor->element = take_marker(&cursor->rest);
    /* Elements of no bytes would let a few bytes hold any number of them. */
    if (!cursor->element || width_of(cursor->element) == 0) return false;
  }
  if (take_if(&cursor->rest, '#')) return take_length(&cursor->rest, &cursor->left);
  return !cursor->element;
}

typedef enum { FOUND, ENDED, DAMAGED } outcome;

static bool take_value(xrt_bytes *rest, uint8_t marker, int depth, xrt_ubjson *out_value);

static outcome step(xrt_ubjson_cursor *cursor, int depth, xrt_bytes *out_key, xrt_ubjson *out_value) {
  if (cursor->left < 0) {
    while (take_if(&cursor->rest, 'N')) continue;
    if (take_if(&cursor->rest, cursor->closer)) cursor->left = 0;
  }
  if (cursor->left == 0) return ENDED;
  if (cursor->left > 0) cursor->left--;
  *out_key = (xrt_bytes){0};
  if (cursor->closer == '}' && !take_text(&cursor->rest, out_key)) return DAMAGED;
  uint8_t marker = cursor->element ? cursor->element : take_marker(&cursor->rest);
  return take_value(&cursor->rest, marker, depth, out_value) ? FOUND : DAMAGED;
}

static bool take_value(xrt_bytes *rest, uint8_t marker, int depth, xrt_ubjson *out_value) {
  *out_value = (xrt_ubjson){marker, *rest};
  if (width_of(marker) >= 0) return take(rest, (uint64_t)width_of(marker), &out_value->payload);
  if (marker == 'S' || marker == 'H') return take_text(rest, &out_value->payload);
  xrt_ubjson_cursor cursor;
  if ((marker != '[' && marker != '{') || depth == XRT_UBJSON_MAX_DEPTH ||
      !take_header(*out_value, &cursor)) {
    return false;
  }
  xrt_bytes key;
  xrt_ubjson element;
  outcome last;
  do last = step(&cursor, depth + 1, &key, &element);
  while (last == FOUND);
  return last == ENDED && take(rest, rest->size - cursor.rest.size, &out_value->payload);
}

bool xrt_ubjson_read(xrt_bytes bytes, xrt_ubjson *out_value) {
  uint8_t marker = take_marker(&bytes);
  return take_value(&bytes, marker, 0, out_value) && !bytes.size;
}

xrt_ubjson_cursor xrt_ubjson_open(xrt_ubjson container) {
  xrt_ubjson_cursor cursor = {0};
  if (container.marker == '[' || container.marker == '{') (void)take_header(container, &cursor);
  return cursor;
}

bool xrt_ubjson_next(xrt_ubjson_cursor *cursor, xrt_bytes *out_key, xrt_ubjson *out_value) {
  xrt_bytes key;
  return step(cursor, 0, out_key ? out_key : &key, out_value) == FOUND;
}

xrt_ubjson xrt_ubjson_member(xrt_ubjson object, const char *name) {
  xrt_ubjson_cursor cursor = xrt_ubjson_open(object);
  xrt_bytes key;
  for (xrt_ubjson value; xrt_ubjson_next(&cursor, &key, &value);) {
    if (xrt_bytes_are(key, name)) return value;
  }
  return (xrt_ubjson){0};
}

xrt_ubjson xrt_ubjson_at(xrt_ubjson array, size_t index) {
  xrt_ubjson_cursor cursor = xrt_ubjson_open(array);
  for (xrt_ubjson value; xrt_ubjson_next(&cursor, NULL, &value); index--) {
    if (!index) return value;
  }
  return (xrt_ubjson){0};
}

size_t xrt_ubjson_count(xrt_ubjson container) {
  xrt_ubjson_cursor cursor = xrt_ubjson_open(container);
  size_t count = 0;
  for (xrt_ubjson value; xrt_ubjson_next(&cursor, NULL, &value);) count++;
  return count;
}
