/* Writes one JSON line for each operation. Pointers are written as an allocation and an offset. */
#include "emulator/driver/trace.h"

#include <inttypes.h>
#include <stdarg.h>

#include "emulator/driver/allocations.h"
#include "emulator/driver/control.h"
#include "emulator/ptx/ptx.h"

static FILE *trace_file;

/* The record that this thread is building. */
static _Thread_local struct {
  FILE *stream;
  char *text;
  size_t length;
} record;

bool trace_set_file(const char *path) {
  if (trace_file) fclose(trace_file);
  trace_file = path ? fopen(path, "ae") : NULL;
  if (trace_file) setvbuf(trace_file, NULL, _IOLBF, 0);
  shortcut_blockers += (trace_file != NULL) - settings.tracing;
  settings.tracing = trace_file != NULL;
  return trace_file || !path;
}

char *trace_take(void) {
  if (!record.stream) return NULL;
  fclose(record.stream);
  record.stream = NULL;
  return record.text;
}

void trace_resume(const char *text) {
  free(trace_take());
  record.stream = open_memstream(&record.text, &record.length);
  emu_trace_text("%s", text);
}

bool emu_trace_begin(const char *operation) {
  if (!settings.tracing) return false;
  trace_resume("");
  emu_trace_text("\"op\":\"%s\"", operation);
  return true;
}

void emu_trace_text(const char *format, ...) {
  if (!record.stream) return;
  va_list arguments;
  va_start(arguments, format);
  vfprintf(record.stream, format, arguments);
  va_end(arguments);
}

void emu_trace_int(const char *key, long long value) {
  emu_trace_text(",\"%s\":%lld", key, value);
}

static void write_escaped(const char *text) {
  for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
    if (*next == '"' || *next == '\\' || *next < ' ') {
      emu_trace_text("\\u%04x", *next);
    } else {
      emu_trace_text("%c", *next);
    }
  }
}

void emu_trace_string(const char *key, const char *value) {
  emu_trace_text(",\"%s\":\"", key);
  write_escaped(value);
  emu_trace_text("\"");
}

static bool write_known_pointer(uint64_t address) {
  LOCK();
  const allocation *home = allocation_find(address);
  if (!home) return false;
  if (home->kind == MEMORY_GLOBAL) {
    emu_trace_text("\"g:");
    write_escaped(home->symbol);
  } else {
    emu_trace_text("\"%c%d", allocation_is_on_host(home) ? 'h' : 'a', home->ordinal);
  }
  emu_trace_text("+%" PRIu64 "\"", address - home->base);
  return true;
}

void emu_trace_pointer_value(const void *address) {
  if (!write_known_pointer((uintptr_t)address)) emu_trace_text(address ? "\"host\"" : "null");
}

void emu_trace_pointer(const char *key, const void *address) {
  emu_trace_text(",\"%s\":", key);
  emu_trace_pointer_value(address);
}

static void write_list(const char *key, const uint64_t *values, int count) {
  emu_trace_text(",\"%s\":[", key);
  for (int i = 0; i < count; i++) emu_trace_text("%s%" PRIu64, i ? "," : "", values[i]);
  emu_trace_text("]");
}

static bool write_tensor_map(const void *bytes) {
  ptx_tensor_map map;
  memcpy(&map, bytes, sizeof map);
  if (map.magic != PTX_TENSOR_MAP_MAGIC || map.rank > PTX_TENSOR_MAX_RANK) return false;
  uint64_t box[PTX_TENSOR_MAX_RANK];
  uint64_t element_strides[PTX_TENSOR_MAX_RANK];
  for (int i = 0; i < PTX_TENSOR_MAX_RANK; i++) {
    box[i] = map.box[i];
    element_strides[i] = map.element_strides[i];
  }
  emu_trace_text("{\"tensor_map\":");
  emu_trace_pointer_value(host_pointer(map.address));
  write_list("dims", map.sizes, map.rank);
  write_list("strides", map.strides, map.rank - 1);
  write_list("box", box, map.rank);
  write_list("element_strides", element_strides, map.rank);
  emu_trace_int("type", map.data_type);
  emu_trace_int("interleave", map.interleave);
  emu_trace_int("swizzle", map.swizzle);
  emu_trace_int("l2", map.unused[TENSOR_MAP_L2_PROMOTION_BYTE]);
  emu_trace_int("oob", map.oob_fill);
  emu_trace_text("}");
  return true;
}

static void write_word(const void *bytes, size_t size) {
  uint64_t value = 0;
  memcpy(&value, bytes, size);
  if (size != sizeof value || !write_known_pointer(value)) {
    emu_trace_text("\"0x%0*" PRIx64 "\"", (int)size * 2, value);
  }
}

void emu_trace_bytes_value(const void *bytes, size_t size) {
  const size_t word = sizeof(uint64_t);
  if (size <= word) {
    write_word(bytes, size);
  } else if (size != sizeof(ptx_tensor_map) || !write_tensor_map(bytes)) {
    for (size_t offset = 0; offset < size; offset += word) {
      emu_trace_text(offset ? "," : "[");
      write_word((const char *)bytes + offset, size - offset < word ? size - offset : word);
    }
    emu_trace_text("]");
  }
}

void emu_trace_end(int device, int stream) {
  if (device >= 0) emu_trace_int("dev", device);
  if (stream >= 0) emu_trace_int("stream", stream);
  char *text = trace_take();
  if (text && trace_file) fprintf(trace_file, "{%s}\n", text);
  free(text);
}

void trace_bare(const char *operation, int device, int stream) {
  if (emu_trace_begin(operation)) emu_trace_end(device, stream);
}

void xrt_emulator_mark(const char *name, const void *address, size_t bytes) {
  LOCK();
  if (!address) rewind_scripted_scalars();
  if (!emu_trace_begin(address ? "label" : "mark")) return;
  emu_trace_string("name", name);
  if (address) {
    emu_trace_pointer("ptr", address);
    emu_trace_int("bytes", (long long)bytes);
  }
  emu_trace_end(-1, -1);
}
