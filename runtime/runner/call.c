#include "runtime/runner/call.h"

#include <stdarg.h>
#include <stdio.h>

#include "runtime/base/options.h"
#include "runtime/base/types.h"

/* A call's struct has always had these fields. */
static const size_t least_call_size = offsetof(xrt_call, on_enqueue) + sizeof(void (*)(void));

/* Part of a message, which is cut short where it does not fit. */
typedef struct {
  char text[320];
} phrase;

static XRT_PRINTF(2) void append(phrase *to, const char *format, ...) {
  size_t length = strlen(to->text);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(to->text + length, sizeof to->text - length, format, arguments);
  va_end(arguments);
}

/* Such as "f32[batch=3,4]". */
static phrase describe(const xrt_model_function *function, const xrt_model_tensor *tensor,
                       const int64_t *sizes) {
  phrase shape = {""};
  append(&shape, "%s[", xrt_type_name(tensor->type));
  for (size_t i = 0; i < tensor->rank; i++) {
    int32_t size = tensor->sizes[i];
    append(&shape, "%s%s", i ? "," : "", size < 0 ? "" : function->sizes[size]->name);
    if (size >= 0 && !sizes[size]) continue;
    append(&shape, "%s%lld", size < 0 ? "" : "=", (long long)xrt_model_tensor_extent(tensor, i, sizes));
  }
  append(&shape, "]");
  return shape;
}

static xrt_status refuse_shape(const xrt_model_function *function, const xrt_model_tensor *tensor,
                               const xrt_value *value, const int64_t *sizes, xrt_error *error) {
  const char *type = xrt_type_name(value->type);
  phrase given = {""};
  append(&given, "%s", type ? type : value->type ? "no valid type" : "");
  for (size_t i = 0; value->dimensions && i < XRT_MIN(value->rank, sizeof given.text); i++) {
    append(&given, "%s%lld", i ? "," : "[", (long long)value->dimensions[i]);
  }
  if (value->dimensions) append(&given, "%s]", value->rank ? "" : "[");
  append(&given, "%s%zu bytes", *given.text ? " in " : "", value->size);
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "input %.120s is %s, but got %s", tensor->name,
                  describe(function, tensor, sizes).text, given.text);
}

static bool take_dimensions(const xrt_model_tensor *tensor, const xrt_value *value, int64_t *sizes) {
  if (value->rank != tensor->rank) return false;
  for (size_t i = 0; i < tensor->rank; i++) {
    int32_t size = tensor->sizes[i];
    if (size >= 0 && !sizes[size] && value->dimensions[i] > 0) sizes[size] = value->dimensions[i];
    if (xrt_model_tensor_extent(tensor, i, sizes) != value->dimensions[i]) return false;
    if (size >= 0 && !sizes[size]) return false;
  }
  return true;
}

/* Learns a size from the bytes of an array in which it is the only unknown. */
static void infer_size(const xrt_model_tensor *tensor, size_t bytes, int64_t *sizes) {
  int32_t unknown = -1;
  for (size_t i = 0; i < tensor->rank; i++) {
    if (tensor->sizes[i] < 0 || sizes[tensor->sizes[i]]) continue;
    if (unknown >= 0) return;
    unknown = tensor->sizes[i];
  }
  if (unknown < 0) return;
  sizes[unknown] = 1;
  size_t each = xrt_model_tensor_size(tensor, sizes);
  sizes[unknown] = each && bytes % each == 0 && bytes / each <= INT64_MAX ? (int64_t)(bytes / each) : 0;
}

/* A size that no input has, and the call does not give, stays 0. */
static xrt_status find_sizes(const xrt_model_function *function, const xrt_call *call, int64_t *sizes,
                             xrt_error *error) {
  for (size_t i = 0; i < function->size_count; i++) {
    sizes[i] = call->sizes ? call->sizes[i] : 0;
    if (sizes[i] >= 0) continue;
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "the size %s is negative", function->sizes[i]->name);
  }
  for (size_t i = 0; i < function->input_count; i++) {
    const xrt_model_tensor *tensor = function->inputs[i];
    const xrt_value *value = &call->inputs[i];
    if ((value->type && value->type != tensor->type) ||
        (value->dimensions && !take_dimensions(tensor, value, sizes))) {
      return refuse_shape(function, tensor, value, sizes, error);
    }
  }
  for (size_t round = 0; round < function->size_count; round++) {
    for (size_t i = 0; i < function->input_count; i++)
      infer_size(function->inputs[i], call->inputs[i].size, sizes);
  }
  return XRT_OK;
}

static bool has_sizes_of(const xrt_model_tensor *tensor, const int64_t *sizes) {
  for (size_t i = 0; i < tensor->rank; i++) {
    if (tensor->sizes[i] >= 0 && !sizes[tensor->sizes[i]]) return false;
  }
  return true;
}

static xrt_status check_inputs(const xrt_model_function *function, const xrt_call *call, int64_t *sizes,
                               const void **device_array, xrt_error *error) {
  if (call->input_count != function->input_count || (call->input_count && !call->inputs)) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s takes %zu inputs, but got %zu", function->name,
                    function->input_count, call->inputs ? call->input_count : 0);
  }
  XRT_TRY(find_sizes(function, call, sizes, error));
  for (size_t i = 0; i < function->input_count; i++) {
    const xrt_model_tensor *tensor = function->inputs[i];
    const xrt_value *value = &call->inputs[i];
    if (!has_sizes_of(tensor, sizes) || value->size != xrt_model_tensor_size(tensor, sizes) ||
        value->size == SIZE_MAX) {
      return refuse_shape(function, tensor, value, sizes, error);
    }
    if (!value->size) continue;
    if (!value->data) return xrt_fail(error, XRT_INVALID_ARGUMENT, "input %.120s is NULL", tensor->name);
    if (value->is_on_device) {
      *device_array = value->data;
    } else {
      XRT_TRY(xrt_type_check_values(tensor->type, value->data, value->size, "input", tensor->name, error));
    }
  }
  return XRT_OK;
}

static bool can_take(const xrt_model_function *function, const xrt_model_variant *variant, size_t size,
                     int64_t wanted) {
  int64_t exported = variant->sizes[size];
  return !wanted || exported == wanted || (exported > wanted && function->sizes[size]->padding);
}

static xrt_status refuse_size(const xrt_model_function *function, size_t size, int64_t wanted,
                              xrt_error *error) {
  phrase list = {""};
  int64_t listed = 0;
  for (;;) {
    int64_t next = 0;
    for (size_t i = 0; i < function->variant_count; i++) {
      int64_t exported = function->variants[i]->sizes[size];
      if (exported > listed && (!next || exported < next)) next = exported;
    }
    if (!next) break;
    append(&list, "%s%lld", listed ? ", " : "", (long long)next);
    listed = next;
  }
  const xrt_model_size *about = function->sizes[size];
  if (wanted > listed) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT,
                    "%.120s has no %.60s size %lld, only %s; export a larger one", function->name,
                    about->name, (long long)wanted, list.text);
  }
  return xrt_fail(error, XRT_INVALID_ARGUMENT,
                  "%.120s has no %.60s size %lld, only %s, and padding could change the results: %s",
                  function->name, about->name, (long long)wanted, list.text, about->reason);
}

static xrt_status refuse_sizes(const xrt_model_function *function, const int64_t *sizes, xrt_error *error) {
  phrase wanted = {""}, exported = {""};
  for (size_t size = 0; size < function->size_count; size++) {
    bool is_possible = false;
    for (size_t i = 0; i < function->variant_count; i++) {
      is_possible |= can_take(function, function->variants[i], size, sizes[size]);
    }
    if (!is_possible) return refuse_size(function, size, sizes[size], error);
    append(&wanted, "%s%s %lld", size ? ", " : "", function->sizes[size]->name, (long long)sizes[size]);
  }
  for (size_t i = 0; i < function->variant_count; i++) {
    for (size_t size = 0; size < function->size_count; size++) {
      append(&exported, "%s%lld", size ? "x" : i ? ", " : "", (long long)function->variants[i]->sizes[size]);
    }
  }
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "%.120s has no variant for %s, only %s", function->name,
                  wanted.text, exported.text);
}

static xrt_status choose_variant(const xrt_model_function *function, xrt_batch *batch, xrt_error *error) {
  for (size_t i = 0; i < function->variant_count; i++) {
    const xrt_model_variant *variant = function->variants[i];
    size_t size = 0;
    while (size < function->size_count && can_take(function, variant, size, batch->sizes[size])) size++;
    if (size < function->size_count) continue;
    batch->variant = xrt_variant_entry_of(variant);
    for (size = 0; size < function->size_count; size++) {
      if (!batch->sizes[size]) batch->sizes[size] = variant->sizes[size];
      batch->is_padded |= batch->sizes[size] != variant->sizes[size];
    }
    return XRT_OK;
  }
  return refuse_sizes(function, batch->sizes, error);
}

static xrt_status find_function(const xrt_runner *runner, const char *name,
                                const xrt_model_function **out_function, xrt_error *error) {
  *out_function = runner->only_function;
  if (!name && *out_function) return XRT_OK;
  XRT_TRY(xrt_model_find_function(runner->model, name, out_function, error));
  if (xrt_runner_loads(runner, xrt_function_entry_of(*out_function))) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "the runner has loaded only %s, and not %s",
                  runner->only_function->name, name);
}

static xrt_status start(const xrt_runner *runner, const xrt_call *calls, xrt_batch *batch,
                        const xrt_model_function **out_function, xrt_error *error) {
  if (calls->struct_size == sizeof *calls) {
    batch->first = *calls;
  } else if (calls->struct_size >= least_call_size) {
    XRT_TRY(xrt_options_read(calls, &batch->first, sizeof batch->first, error));
  } else {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "struct_size is %zu; set it to sizeof(xrt_call)",
                    calls->struct_size);
  }
  batch->calls = calls;
  batch->is_padded = false;
  batch->device_array = NULL;
  XRT_TRY(find_function(runner, calls->function, out_function, error));
  return check_inputs(*out_function, calls, batch->sizes, &batch->device_array, error);
}

static bool are_same(const xrt_value *a, const xrt_value *b) {
  if (a->is_on_device || b->is_on_device) return a->data == b->data && a->size == b->size;
  return xrt_bytes_equal((xrt_bytes){a->data, a->size}, (xrt_bytes){b->data, b->size});
}

static xrt_status refuse_batch(const xrt_model_function *function, const char *why, const char *detail,
                               xrt_error *error) {
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "calls of %.120s cannot share a batch: %s%s", function->name,
                  why, detail);
}

static xrt_status join(const xrt_runner *runner, const xrt_model_function *function, const xrt_call *call,
                       xrt_batch *batch, xrt_error *error) {
  if (function->batch < 0 || !batch->sizes[function->batch]) {
    return refuse_batch(function, "its inputs have no batch axis", "", error);
  }
  const xrt_model_size *rows = function->sizes[function->batch];
  if (!rows->is_independent) return refuse_batch(function, rows->reason, "", error);
  if (function->has_state) return refuse_batch(function, "it has state", "", error);
  if (call->struct_size != batch->calls->struct_size) {
    return refuse_batch(function, "they differ in ", "struct_size", error);
  }
  const xrt_model_function *named;
  int64_t sizes[XRT_MAX_SIZES];
  XRT_TRY(find_function(runner, call->function, &named, error));
  if (named != function) return refuse_batch(function, "one is of ", named->name, error);
  XRT_TRY(check_inputs(function, call, sizes, &batch->device_array, error));
  for (size_t i = 0; i < function->size_count; i++) {
    bool is_batch = i == (size_t)function->batch, differs = sizes[i] != batch->sizes[i];
    if (is_batch ? !sizes[i] : differs && !function->sizes[i]->padding) {
      return refuse_batch(function, "they differ in ", function->sizes[i]->name, error);
    }
    if (is_batch || !differs) continue;
    batch->sizes[i] = XRT_MAX(batch->sizes[i], sizes[i]);
    batch->is_padded = true;
  }
  for (size_t i = 0; i < function->input_count; i++) {
    const xrt_model_tensor *tensor = function->inputs[i];
    if (function->input_batch_axes[tensor->position] != XRT_NO_BATCH_AXIS) continue;
    if (!are_same(&call->inputs[i], &batch->first.inputs[i])) {
      return refuse_batch(function, "they differ in ", tensor->name, error);
    }
  }
  int64_t *total = &batch->sizes[function->batch];
  if (__builtin_add_overflow(*total, sizes[function->batch], total)) *total = INT64_MAX;
  return XRT_OK;
}

void xrt_batch_call_sizes(const xrt_batch *batch, size_t index, int64_t out_sizes[XRT_MAX_SIZES]) {
  const xrt_model_function *function = &batch->variant->function->info;
  memcpy(out_sizes, batch->sizes, sizeof batch->sizes);
  if (batch->count == 1) return;
  xrt_error impossible;
  (void)find_sizes(function, xrt_batch_call(batch, index), out_sizes, &impossible);
  for (size_t i = 0; i < function->size_count; i++) {
    if (!out_sizes[i]) out_sizes[i] = batch->sizes[i];
  }
}

static xrt_status check_outputs(xrt_batch *batch, size_t index, xrt_error *error) {
  const xrt_model_function *function = &batch->variant->function->info;
  const xrt_call *call = xrt_batch_call(batch, index);
  if (call->output_count != function->output_count || (call->output_count && !call->outputs)) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s gives %zu outputs, but the call has %zu", function->name,
                    function->output_count, call->outputs ? call->output_count : 0);
  }
  int64_t sizes[XRT_MAX_SIZES];
  xrt_batch_call_sizes(batch, index, sizes);
  for (size_t i = 0; i < function->output_count; i++) {
    const xrt_model_tensor *tensor = function->outputs[i];
    const xrt_value *value = &call->outputs[i];
    if (!value->data) continue;
    size_t size = xrt_model_tensor_size(tensor, sizes);
    if (value->type && value->type != tensor->type) {
      return xrt_fail(error, XRT_INVALID_ARGUMENT, "output %.120s is %s, but the call has another type",
                      tensor->name, describe(function, tensor, sizes).text);
    }
    if (value->size < size) {
      return xrt_fail(error, XRT_INVALID_ARGUMENT, "output %.120s is %s and needs %zu bytes, but has %zu",
                      tensor->name, describe(function, tensor, sizes).text, size, value->size);
    }
    if (value->is_on_device && size) batch->device_array = value->data;
  }
  return XRT_OK;
}

xrt_status xrt_batch_check(const xrt_runner *runner, const xrt_call *calls, size_t count,
                           xrt_batch *out_batch, xrt_error *error) {
  const xrt_model_function *function;
  if (!count) return xrt_fail(error, XRT_INVALID_ARGUMENT, "the batch has no calls");
  out_batch->count = count;
  XRT_TRY(start(runner, calls, out_batch, &function, error));
  for (size_t i = 1; i < count; i++)
    XRT_TRY(join(runner, function, xrt_batch_call(out_batch, i), out_batch, error));
  XRT_TRY(choose_variant(function, out_batch, error));
  for (size_t i = 0; i < count; i++) XRT_TRY(check_outputs(out_batch, i, error));
  return XRT_OK;
}

xrt_status xrt_runner_check(const xrt_runner *runner, const xrt_call *call, int64_t out_sizes[XRT_MAX_SIZES],
                            const xrt_model_variant **out_variant, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(runner, error);
  XRT_REQUIRE(call, error);
  const xrt_model_function *function;
  xrt_batch batch = {.count = 1};
  XRT_TRY(start(runner, call, &batch, &function, error));
  XRT_TRY(choose_variant(function, &batch, error));
  if (out_sizes) memcpy(out_sizes, batch.sizes, sizeof batch.sizes);
  if (out_variant) *out_variant = &batch.variant->info;
  return XRT_OK;
}
