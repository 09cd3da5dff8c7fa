/* Custom calls of API versions 1 to 3. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/custom_call.pb.h"
#include "runtime/thunk/loader.h"
#include "thunks/custom_call/handler.h"

/* jaxlib does not export XlaCustomCallStatusSetFailure, so a handler links its own copy, which assigns to a
 * std::optional<std::string>. All zeros is an empty one, with either of the usual C++ libraries. */
typedef union {
  struct {
    char *text;
    size_t length;
    char short_text[16];
    uint8_t is_set;
  } gnu;
  struct {
    size_t tag; /* If its low bit is clear, the rest of its low byte is a length, and the text follows. */
    size_t length;
    char *text;
    uint8_t is_set;
  } llvm;
} optional_string;

typedef struct {
  optional_string linked;
  bool has_failed;
  char message[800];
} call_status;

typedef void original_handler(CUstream stream, void **buffers, const char *opaque, size_t length);
typedef void status_handler(CUstream stream, void **buffers, const char *opaque, size_t length,
                            call_status *status);

typedef struct {
  const xrt_custom_call *call;
  xrt_function function;
} legacy_thunk;

void xrt_legacy_status_set(void *status, const char *message, size_t length) {
  call_status *own = status;
  if (!own) return;
  own->has_failed = message != NULL;
  if (!message) return;
  (void)snprintf(own->message, sizeof own->message, "%.*s", (int)XRT_MIN(length, sizeof own->message),
                 message);
}

/* With the `operator delete` that the handler's library uses. One that it hides is built on free. */
static void delete_text(xrt_function handler, char *text) {
  Dl_info place;
  bool is_known = dladdr((void *)(uintptr_t)handler, &place);
  void *library = is_known ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  void *address = dlsym(RTLD_DEFAULT, "_ZdlPv");
  if (!address && library) address = dlsym(library, "_ZdlPv");
  void (*release)(void *) = address ? (void (*)(void *))(uintptr_t)address : free;
  release(text);
  if (library) dlclose(library);
}

static void read_linked_status(xrt_function handler, call_status *status) {
  optional_string *string = &status->linked;
  if (string->gnu.is_set) {
    xrt_legacy_status_set(status, string->gnu.text, string->gnu.length);
    if (string->gnu.text != string->gnu.short_text) delete_text(handler, string->gnu.text);
    return;
  }
  /* A GNU string that was set and then cleared leaves its bytes behind. */
  bool was_gnu = string->gnu.text == string->gnu.short_text || string->llvm.is_set != 1;
  if (was_gnu) return;
  if (string->llvm.tag & 1) {
    xrt_legacy_status_set(status, string->llvm.text, string->llvm.length);
    delete_text(handler, string->llvm.text);
  } else if ((uint8_t)string->llvm.tag / 2 < offsetof(optional_string, llvm.is_set)) {
    xrt_legacy_status_set(status, (const char *)string + 1, (uint8_t)string->llvm.tag / 2);
  }
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const xrt_custom_call *call = ((const legacy_thunk *)thunk->data)->call;
  *out_state = XRT_NEW(&preparer->scope->arena, void *, call->operand_count + call->result_count);
  return *out_state ? XRT_OK : xrt_fail_memory(preparer->error);
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const legacy_thunk *legacy = thunk->data;
  const xrt_custom_call *call = legacy->call;
  void **buffers = xrt_prepared(run, thunk);
  for (size_t i = 0; i < call->operand_count + call->result_count; i++) {
    buffers[i] = xrt_call_pointer(run, &call->operands[i]);
  }
  const char *opaque = (const char *)call->opaque.data;
  if (call->api_version == xla_CustomCallApiVersion_API_VERSION_ORIGINAL) {
    ((original_handler *)legacy->function)(run->stream, buffers, opaque, call->opaque.size);
    return XRT_OK;
  }
  call_status status;
  memset(&status, 0, offsetof(call_status, message));
  ((status_handler *)legacy->function)(run->stream, buffers, opaque, call->opaque.size, &status);
  read_linked_status(legacy->function, &status);
  if (!status.has_failed) return XRT_OK;
  return xrt_fail(run->error, XRT_ABORTED, "%.120s failed: %s", call->target, status.message);
}

xrt_status xrt_decode_legacy_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                                  const xrt_target *target) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .prepare = prepare, .enqueue = enqueue};
  thunk->kind = &kind;
  XRT_THUNK_DATA(decoder, thunk, legacy_thunk, legacy);
  *legacy = (legacy_thunk){call, target->execute};
  if (!target->is_capturable) thunk->graph_reason = XRT_UNCAPTURABLE_HANDLER;
  return XRT_OK;
}
