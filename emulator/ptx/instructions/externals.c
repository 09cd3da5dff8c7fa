#include "emulator/ptx/instructions/externals.h"

#include <inttypes.h>
#include <stdio.h>

#include "emulator/ptx/machine/memory.h"

enum { MAX_PRINTED = 1024 };

static uint8_t *argument_at(ptx_warp *warp, const ptx_instruction *in, unsigned lane, size_t index,
                            uint32_t size) {
  return ptx_locate(
      warp, lane, lanes_32(warp, in->operands[index])[lane],
      (ptx_request){.space = SPACE_LOCAL, .kind = PTX_ACCESS_READ, .size = size, .alignment = 1});
}

static uint64_t argument(ptx_warp *warp, const ptx_instruction *in, unsigned lane, size_t index,
                         uint32_t size) {
  uint64_t bits = 0;
  memcpy(&bits, argument_at(warp, in, lane, index, size), size);
  return bits;
}

static void read_string(ptx_warp *warp, unsigned lane, uint64_t address, char *out, size_t capacity) {
  const ptx_request request = {.space = SPACE_GENERIC, .kind = PTX_ACCESS_READ, .size = 1, .alignment = 1};
  size_t size = 0;
  while (size + 1 < capacity && (out[size] = (char)*ptx_locate(warp, lane, address + size, request))) size++;
  out[size] = '\0';
}

static void set_conditional(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const ptx_host *host = &warp->worker->launch->host;
  FOR_EACH_LANE (lane, mask) {
    const uint64_t handle = argument(warp, in, lane, 0, 8);
    if (!host->set_conditional ||
        !host->set_conditional(host->user, handle, (uint32_t)argument(warp, in, lane, 1, 4))) {
      ptx_fault(warp, lane, PTX_ILLEGAL_INSTRUCTION,
                "%#" PRIx64 " is no conditional handle of the running graph", handle);
    }
  }
}

static void fail_assertion(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const unsigned lane = first_lane(mask);
  char message[128], file[96];
  read_string(warp, lane, argument(warp, in, lane, 0, 8), message, sizeof message);
  read_string(warp, lane, argument(warp, in, lane, 1, 8), file, sizeof file);
  ptx_fault(warp, lane, PTX_ASSERT, "%s:%u: assertion `%s` failed", file,
            (unsigned)argument(warp, in, lane, 2, 4), message);
}

/* printf's arguments, each aligned to its size. */
typedef struct {
  ptx_warp *warp;
  unsigned lane;
  uint64_t next;
  uint32_t taken;
} value_list;

static uint64_t take_value(value_list *list, uint32_t size) {
  uint64_t bits = 0;
  list->next = align_up(list->next, size) + size;
  list->taken++;
  const ptx_request request = {
      .space = SPACE_GENERIC, .kind = PTX_ACCESS_READ, .size = size, .alignment = size};
  memcpy(&bits, ptx_locate(list->warp, list->lane, list->next - size, request), size);
  return bits;
}

/* Formats the conversion that starts at `format`, and returns its length there. */
static size_t format_value(const char *format, value_list *list, char *out, size_t capacity) {
  const size_t options = 1 + strspn(format + 1, "-+ #0123456789."),
               lengths = strspn(format + options, "hlzjt");
  const char letter = format[options + lengths];
  const bool is_wide = letter == 'p' || (lengths && format[options] != 'h');
  char conversion[32], string[MAX_PRINTED];
  snprintf(conversion, sizeof conversion, "%.*s%s%c", options < 16 ? (int)options : 1, format,
           strchr("diouxX", letter) && is_wide ? "ll" : "", letter);
  if (!letter || !strchr("diouxXcpseEfFgGaA", letter)) {
    snprintf(out, capacity, "%%");
  } else if (letter == 's') {
    read_string(list->warp, list->lane, take_value(list, 8), string, sizeof string);
    snprintf(out, capacity, conversion, string);
  } else if (strchr("eEfFgGaA", letter)) {
    snprintf(out, capacity, conversion, f64_from_bits(take_value(list, 8)));
  } else if (is_wide) {
    snprintf(out, capacity, conversion, (unsigned long long)take_value(list, 8));
  } else {
    snprintf(out, capacity, conversion, (unsigned)take_value(list, 4));
  }
  return options + lengths + (letter != '\0');
}

static void print(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const ptx_host *host = &warp->worker->launch->host;
  FOR_EACH_LANE (lane, mask) {
    char format[MAX_PRINTED], text[MAX_PRINTED] = "";
    read_string(warp, lane, argument(warp, in, lane, 0, 8), format, sizeof format);
    value_list list = {warp, lane, argument(warp, in, lane, 1, 8)};
    size_t size = 0;
    for (const char *at = format; *at && size + 1 < sizeof text; size += strlen(text + size)) {
      if (*at == '%') {
        at += format_value(at, &list, text + size, sizeof text - size);
      } else {
        text[size] = *at++;
      }
    }
    if (host->print) host->print(host->user, text);
    memcpy(argument_at(warp, in, lane, 2, 4), &list.taken, 4);
  }
}

const ptx_external *ptx_external_named(ptx_text name) {
  static const ptx_external externals[] = {
      {"cudaGraphSetConditional", set_conditional, 2, 0},
      {"__assertfail", fail_assertion, 5, 0},
      {"vprintf", print, 2, 1},
  };
  for (size_t i = 0; i < COUNT_OF(externals); i++) {
    if (text_is(name, externals[i].name)) return &externals[i];
  }
  return NULL;
}
