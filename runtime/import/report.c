/* What a program tells people: details of thunks, the libraries that it needs and what xrt lacks to run it.
 */
#include <stdarg.h>
#include <stdio.h>

#include "runtime/import/decoding.h"

enum { TEXT_BYTES = 512, MAX_LISTED = 100 };

xrt_status xrt_decode_missing(xrt_decoder *decoder, const char *format, ...) {
  xrt_decoding *decoding = xrt_decoding_of(decoder);
  char text[TEXT_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  if (decoding->frame) decoding->frame->lacks_something = true;

  /* Each thing is listed once, with the first thunk that needs it. */
  size_t position = 0;
  if (xrt_map_find(&decoding->missing_texts, xrt_bytes_of(text), &position)) return XRT_OK;
  xrt_error note;
  xrt_error_set(&note, XRT_UNSUPPORTED, "%s", text);
  if (decoding->frame) xrt_thunk_blame(decoding->frame->thunk, &note);
  const char **entry = XRT_APPEND(decoder->arena, decoding->missing, decoding->missing_count);
  if (entry) *entry = xrt_arena_string(decoder->arena, xrt_bytes_of(note.message));
  bool is_noted =
      entry && *entry &&
      xrt_map_intern_copy(&decoding->missing_texts, decoder->arena, xrt_bytes_of(text), &position);
  return is_noted ? XRT_OK : xrt_fail_memory(decoder->error);
}

xrt_status xrt_report_missing(xrt_decoding *decoding) {
  size_t count = decoding->missing_count, listed = XRT_MIN(count, MAX_LISTED);
  if (!count) return XRT_OK;
  size_t size = TEXT_BYTES;
  for (size_t i = 0; i < listed; i++) size += strlen(decoding->missing[i]) + sizeof " (100) .";
  char *text = xrt_arena_allocate(decoding->decoder.arena, size, 1);
  if (!text) return xrt_fail_memory(decoding->decoder.error);
  decoding->program->info.missing = text;
  if (count == 1) {
    (void)snprintf(text, size, "one thing is missing: %s", decoding->missing[0]);
    return XRT_OK;
  }
  size_t length = (size_t)snprintf(text, size, "%zu things are missing:", count);
  for (size_t i = 0; i < listed; i++) {
    length += (size_t)snprintf(text + length, size - length, " (%zu) %s.", i + 1, decoding->missing[i]);
  }
  return XRT_OK;
}

xrt_status xrt_decode_detail(xrt_decoder *decoder, const char *format, ...) {
  char text[TEXT_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  xrt_thunk *thunk = xrt_decoding_of(decoder)->frame->thunk;
  thunk->detail = xrt_arena_string(decoder->arena, xrt_bytes_of(text));
  return thunk->detail ? XRT_OK : xrt_fail_memory(decoder->error);
}

xrt_status xrt_decode_needs(xrt_decoder *decoder, const char *library) {
  xrt_decoding *decoding = xrt_decoding_of(decoder);
  xrt_program_info *info = &decoding->program->info;
  for (size_t i = 0; i < info->library_count; i++) {
    if (strcmp(info->libraries[i], library) == 0) return XRT_OK;
  }
  const char **added = XRT_APPEND(decoder->arena, decoding->libraries, info->library_count);
  if (!added) return xrt_fail_memory(decoder->error);
  *added = library;
  info->libraries = decoding->libraries;
  return XRT_OK;
}
