/* What a program tells people: its thunks, the libraries that it needs and what xrt lacks to run it. */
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

static xrt_status describe_group(xrt_program *program, const xrt_group *group, xrt_error *error) {
  for (size_t i = 0; i < group->unit_count; i++) {
    const xrt_unit *unit = &group->units[i];
    xrt_thunk_info *info = &program->thunk_infos[unit->thunk->index];
    size_t *dependencies = XRT_NEW(&program->arena, size_t, (size_t)__builtin_popcountll(unit->follows));
    if (!dependencies) return xrt_fail_memory(error);
    info->dependencies = dependencies;
    for (uint64_t rest = unit->follows; rest; rest &= rest - 1) {
      size_t index = group->units[i - (size_t)__builtin_ctzll(rest)].thunk->index;
      if (index < program->info.thunk_count) dependencies[info->dependency_count++] = index;
    }
  }
  return XRT_OK;
}

static xrt_status describe_direct_step(xrt_program *program, const xrt_step *step, xrt_error *error) {
  const xrt_thunk *thunk = step->thunk;
  xrt_thunk_info *info = &program->thunk_infos[thunk->index];
  info->graph_reason = step->obstacle.thunk == thunk
                           ? xrt_arena_format(&program->arena, "it %s", step->obstacle.reason)
                           : xrt_arena_format(&program->arena, "it holds thunk %u, which %s",
                                              step->obstacle.thunk->index, step->obstacle.reason);
  if (!info->graph_reason) return xrt_fail_memory(error);
  if (!(thunk->traits & XRT_THUNK_PREDICATED)) return XRT_OK;
  info->host_reason =
      xrt_arena_format(&program->arena, "the host reads its predicate, as %s", info->graph_reason);
  return info->host_reason ? XRT_OK : xrt_fail_memory(error);
}

static xrt_status describe_unplanned(xrt_program *program, const xrt_thunk *thunk, xrt_error *error) {
  xrt_thunk_info *info = &program->thunk_infos[thunk->index];
  info->graph_reason = info->host_reason = NULL;
  info->dependency_count = 0;
  if (!thunk->host_reason) return XRT_OK;
  info->host_reason = xrt_arena_format(&program->arena, "it %s", thunk->host_reason);
  return info->host_reason ? XRT_OK : xrt_fail_memory(error);
}

xrt_status xrt_plan_and_describe(xrt_program *program, xrt_error *error) {
  XRT_TRY(xrt_plan_make(program, true, &program->arena, &program->plan, error));
  for (size_t i = 0; i < program->thunk_count; i++)
    XRT_TRY(describe_unplanned(program, program->thunks[i], error));
  for (size_t i = 0; i < program->sequence_count; i++) {
    const xrt_schedule *schedule = &program->plan.schedules[i];
    for (const xrt_step *step = schedule->steps; step < schedule->steps + schedule->step_count; step++) {
      XRT_TRY(step->thunk ? describe_direct_step(program, step, error)
                          : describe_group(program, &step->group, error));
    }
  }
  return XRT_OK;
}

static void describe_thunk(xrt_program *program, const xrt_thunk *thunk) {
  xrt_thunk_info *info = &program->thunk_infos[thunk->index];
  info->kind = thunk->kind->name;
  info->annotation = thunk->annotation;
  info->detail = thunk->detail ? thunk->detail : "";
  info->id = thunk->id;
  program->traits |= thunk->traits;
  if (!program->needs_host && (thunk->graph_reason || thunk->traits & XRT_THUNK_PER_LAUNCH)) {
    program->needs_host = thunk;
  }
  if (!program->needs_predicate && thunk->traits & XRT_THUNK_PREDICATED) program->needs_predicate = thunk;
}

xrt_status xrt_describe_thunks(xrt_decoding *decoding) {
  xrt_program *program = decoding->program;
  for (size_t i = 0; i < program->thunk_count; i++) describe_thunk(program, program->thunks[i]);
  return XRT_OK;
}
