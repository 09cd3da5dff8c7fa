/* Custom calls that hand their arrays to the host: Python callbacks, and XLA's debug print. For a callback
 * the executable holds only a number, and a model's manifest says whether it is a print, an error or a
 * function. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/base/map.h"
#include "thunks/custom_call/attributes.h"
#include "thunks/custom_call/line.h"
#include "thunks/custom_call/print.h"
#include "thunks/support/hlo/cell.h"
#include "thunks/support/staging/staging.h"

typedef struct host_call {
  xrt_status (*act)(xrt_run *run, const struct host_call *host, const xrt_staged_arrays *state);
  xrt_staging staging;
  xrt_handler handler; /* A printer or a callback. */
  uint64_t index;
  const char *description, *source;
  const char *format; /* With $N for array N. */
  xrt_print print;
  const char **messages; /* Of an error. Its last argument picks one. */
  size_t message_count;
} host_call;

static xrt_status call_function(xrt_run *run, const host_call *host, const xrt_staged_arrays *state) {
  XRT_TRY(xrt_staging_call(run, &host->staging, state, host->handler, host->index, host->description));
  return xrt_staging_send(run, &host->staging, state);
}

static xrt_status print_line(xrt_run *run, const host_call *host, const xrt_staged_arrays *state) {
  xrt_line line;
  xrt_line_start(&line);
  if (host->format) {
    xrt_line_format(&line, host->format, state->arrays, host->staging.argument_count);
  } else {
    xrt_print_format(&line, &host->print, state->arrays);
  }
  ((xrt_printer *)host->handler.function)(host->handler.user, line.text);
  return XRT_OK;
}

static xrt_status raise_error(xrt_run *run, const host_call *host, const xrt_staged_arrays *state) {
  const xrt_array *choice = &state->arrays[host->staging.argument_count - 1];
  uint64_t index = xrt_cell_load(choice->type, choice->data).bits;
  return xrt_fail(run->error, XRT_ABORTED, "the check at %.120s failed: %.800s", host->source,
                  index < host->message_count ? host->messages[index] : "it has no such message");
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const host_call *host = thunk->data;
  XRT_THUNK_STATE(preparer, out_state, xrt_staged_arrays, state);
  return xrt_staging_prepare(preparer, &host->staging, state);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const host_call *host = thunk->data;
  const xrt_staged_arrays *state = xrt_prepared(run, thunk);
  XRT_TRY(xrt_staging_fetch(run, &host->staging, state));
  XRT_TRY(xrt_run_synchronize(run));
  xrt_staging_unpack(&host->staging, state);
  return host->act(run, host, state);
}

static void call_the_host(xrt_thunk *thunk, const char *reason) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .prepare = prepare, .enqueue = enqueue};
  thunk->kind = &kind;
  thunk->traits |= XRT_THUNK_ORDERED;
  thunk->host_reason = reason;
}

static xrt_status plan_staging(xrt_decoder *decoder, const xrt_custom_call *call, host_call *host) {
  return xrt_staging_plan(decoder, call->operands, call->operand_count, call->result_count, &host->staging);
}

/* Without a printer the call does nothing, and the host does not wait for it. */
static void use_printer(xrt_thunk *thunk, host_call *host, xrt_handler printer) {
  host->act = print_line;
  host->handler = printer;
  if (printer.function) call_the_host(thunk, "prints arrays");
}

static xrt_handler find_printer(const xrt_decoder *decoder) {
  return xrt_registry_find(decoder->registry, XRT_HANDLER_PRINTER, xrt_bytes_of(""));
}

xrt_status xrt_decode_print_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  XRT_THUNK_DATA(decoder, thunk, host_call, host);
  XRT_TRY(xrt_attribute_text(decoder, call, "format", &host->format));
  use_printer(thunk, host, find_printer(decoder));
  return plan_staging(decoder, call, host);
}

static void print_to_stderr(void *user, const char *line) {
  (void)fprintf(stderr, "%s\n", line);
}

static xrt_status decode_print(xrt_decoder *decoder, xrt_thunk *thunk, const json_t *pieces,
                               host_call *host) {
  if (host->staging.result_count) return xrt_malformed(decoder, "it has results, so it is no print");
  XRT_TRY(xrt_print_decode(decoder, pieces, &host->staging, &host->print));
  xrt_handler printer;
  if (!xrt_registry_find_exactly(decoder->registry, XRT_HANDLER_PRINTER, xrt_bytes_of(""), &printer)) {
    printer.function = (xrt_function)print_to_stderr;
  }
  use_printer(thunk, host, printer);
  return XRT_OK;
}

static xrt_status copy_text(xrt_decoder *decoder, const json_t *value, const char *otherwise,
                            const char **out_text) {
  const char *text = json_string_value(value);
  *out_text = text ? xrt_arena_string(decoder->arena, xrt_bytes_of(text)) : otherwise;
  return *out_text ? XRT_OK : xrt_fail_memory(decoder->error);
}

static xrt_status decode_error(xrt_decoder *decoder, xrt_thunk *thunk, const json_t *messages,
                               host_call *host) {
  size_t count = host->staging.argument_count;
  const xrt_tensor_info *choice = count ? &host->staging.buffers[count - 1].tensor : NULL;
  xrt_cell_class class = choice ? xrt_cell_class_of(choice->type) : XRT_CELL_NONE;
  if (class == XRT_CELL_NONE || class == XRT_CELL_REAL || choice->element_count != 1) {
    return xrt_malformed(decoder, "its last argument is not the number of a message");
  }
  host->message_count = json_array_size(messages);
  host->messages = XRT_NEW(decoder->arena, const char *, host->message_count);
  if (!host->messages) return xrt_fail_memory(decoder->error);
  for (size_t i = 0; i < host->message_count; i++) {
    XRT_TRY(copy_text(decoder, json_array_get(messages, i), "", &host->messages[i]));
  }
  host->act = raise_error;
  call_the_host(thunk, "ends the request with an error");
  return XRT_OK;
}

static xrt_status use_function(xrt_decoder *decoder, xrt_thunk *thunk, const json_t *entry, host_call *host) {
  host->act = call_function;
  call_the_host(thunk, "calls back into the application");
  if (!entry) return XRT_OK;
  size_t size = json_dumpb(entry, NULL, 0, JSON_COMPACT);
  char *text = XRT_NEW(decoder->arena, char, size + 1);
  if (!size || !text || json_dumpb(entry, text, size, JSON_COMPACT) != size) {
    return xrt_fail_memory(decoder->error);
  }
  host->description = text;
  return XRT_OK;
}

static xrt_status decode_unbound(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                                 const char *name, host_call *host) {
  xrt_handler printer = find_printer(decoder);
  if (name) {
    return xrt_call_lacks_handler(
        decoder, thunk, call,
        "the Python function %.100s, called at %.100s: bind a C function to it, with "
        "--ffi LIBRARY:callback.%.100s=SYMBOL or xrt_registry_add_function",
        name, host->source, name);
  }
  if (printer.function && !host->staging.result_count) {
    use_printer(thunk, host, printer);
    host->format = xrt_arena_format(decoder->arena, "callback %" PRIu64 ":", host->index);
    return host->format ? XRT_OK : xrt_fail_memory(decoder->error);
  }
  return xrt_call_lacks_handler(decoder, thunk, call,
                                "Python callback %" PRIu64
                                ": bind a C function to it, with --ffi "
                                "LIBRARY:callback.%" PRIu64 "=SYMBOL or xrt_registry_add_callback",
                                host->index, host->index);
}

xrt_status xrt_decode_python_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call) {
  XRT_THUNK_DATA(decoder, thunk, host_call, host);
  const xrt_registry *registry = decoder->registry;
  int64_t index;
  XRT_TRY(xrt_attribute_integer(decoder, call, "index", &index));
  XRT_TRY(plan_staging(decoder, call, host));
  host->index = (uint64_t)index;
  const json_t *entry = json_array_get(xrt_registry_variant_value(registry, "callbacks"), (size_t)index);
  if (entry && !json_is_object(entry))
    return xrt_malformed(decoder, "its entry in \"callbacks\" is no object");
  const char *name = json_string_value(json_object_get(entry, "name"));
  XRT_TRY(copy_text(decoder, json_object_get(entry, "source"), "an unknown line", &host->source));
  XRT_TRY(xrt_decode_detail(decoder, "%s, callback %" PRId64 "%s%s%s%s", call->target, index,
                            name ? ", " : "", name ? name : "", entry ? ", at " : "",
                            entry ? host->source : ""));

  if (xrt_registry_find_exactly(registry, XRT_HANDLER_CALLBACK, XRT_KEY(index), &host->handler) ||
      (name &&
       xrt_registry_find_exactly(registry, XRT_HANDLER_FUNCTION, xrt_bytes_of(name), &host->handler))) {
    return use_function(decoder, thunk, entry, host);
  }
  const json_t *messages = json_object_get(entry, "error"), *pieces = json_object_get(entry, "print");
  if (messages) return decode_error(decoder, thunk, messages, host);
  if (xrt_registry_find_exactly(registry, XRT_HANDLER_CALLBACK, xrt_bytes_of(""), &host->handler)) {
    return use_function(decoder, thunk, entry, host);
  }
  return pieces ? decode_print(decoder, thunk, pieces, host)
                : decode_unbound(decoder, thunk, call, name, host);
}
