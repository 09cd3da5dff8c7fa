#include "frontends/server/answer.h"

#include <string.h>

#include "frontends/server/datatype.h"
#include "frontends/server/decimal.h"
#include "frontends/server/memory.h"
#include "frontends/server/metadata.h"

/* More than the keys and punctuation of the whole answer, or of one output. */
enum { FRAME_BYTES = 128 };

static size_t quoted_room(const char *text) {
  return text ? strlen("\\u0000") * strlen(text) + strlen("\"\"") : 0;
}

static char *place_outputs(request *asked, bool is_binary, char *place) {
  for (const request_output *each = asked->wanted; each < asked->wanted + asked->wanted_count; each++) {
    if (each->is_binary != is_binary) continue;
    asked->outputs[each->index].data = place;
    place += asked->outputs[each->index].size;
  }
  return place;
}

bool answer_prepare(answer *self, request *asked, const char *model_name, const int64_t *sizes,
                    failure *why) {
  *self = (answer){.request = asked,
                   .model_name = model_name,
                   .sizes = sizes,
                   .json_room = FRAME_BYTES + quoted_room(model_name) + quoted_room(asked->id)};
  size_t output_bytes = 0;
  for (const request_output *each = asked->wanted; each < asked->wanted + asked->wanted_count; each++) {
    const xrt_model_tensor *output = asked->function->outputs[each->index];
    size_t size = asked->outputs[each->index].size = xrt_model_tensor_size(output, sizes);
    output_bytes += size;
    self->json_room += FRAME_BYTES + quoted_room(output->name) + output->rank * (MAX_DECIMAL_LENGTH + 1);
    if (each->is_binary) {
      self->binary_size += size;
    } else {
      self->json_room += size / xrt_type_size(output->type) * (element_max_length(output->type) + 1);
    }
  }
  self->block = memory_allocate(self->json_room + output_bytes, why);
  if (!self->block) return false;
  (void)place_outputs(asked, false, place_outputs(asked, true, self->block + self->json_room));
  return true;
}

/* Returns the end, or NULL if memory ran out. */
static char *print_quoted(char *end, const char *text) {
  json_t *string = json_string_nocheck(text);
  size_t length = json_dumpb(string, end, quoted_room(text), JSON_ENCODE_ANY);
  json_decref(string);
  return length ? end + length : NULL;
}

static char *print_data(char *end, xrt_type type, const xrt_value *value) {
  for (size_t at = 0, step = xrt_type_size(type); at < value->size; at += step) {
    if (at) *end++ = ',';
    end = element_print(type, (const char *)value->data + at, end);
  }
  return end;
}

static char *print_output(const answer *self, char *end, const request_output *wanted) {
  const xrt_model_tensor *output = self->request->function->outputs[wanted->index];
  const xrt_value *value = &self->request->outputs[wanted->index];
  end = print_quoted(stpcpy(end, "{\"name\":"), output->name);
  if (!end) return NULL;
  end = stpcpy(stpcpy(stpcpy(end, ",\"datatype\":\""), datatype_name(output->type)), "\",\"shape\":[");
  for (size_t axis = 0; axis < output->rank; axis++) {
    if (axis) *end++ = ',';
    int32_t named = output->sizes[axis];
    end = decimal_from_unsigned(end, named < 0 ? output->dimensions[axis] : self->sizes[named]);
  }
  if (!wanted->is_binary) return stpcpy(print_data(stpcpy(end, "],\"data\":["), output->type, value), "]}");
  return stpcpy(decimal_from_unsigned(stpcpy(end, "],\"parameters\":{\"binary_data_size\":"), value->size),
                "}}");
}

static char *print_json(const answer *self, char *end) {
  const request *asked = self->request;
  end = print_quoted(stpcpy(end, "{\"model_name\":"), self->model_name);
  if (end && asked->id) end = print_quoted(stpcpy(end, ",\"id\":"), asked->id);
  if (end) end = stpcpy(end, ",\"model_version\":\"" MODEL_VERSION "\",\"outputs\":[");
  for (size_t i = 0; end && i < asked->wanted_count; i++) {
    end = print_output(self, stpcpy(end, i ? "," : ""), &asked->wanted[i]);
  }
  return end ? stpcpy(end, "]}") : NULL;
}

bool answer_finish(answer *self, response *out_response, failure *why) {
  const char *end = print_json(self, self->block);
  if (!end) return fail_for_memory(why);
  size_t json_size = end - self->block;
  bool has_binary = false;
  for (size_t i = 0; i < self->request->wanted_count; i++) has_binary |= self->request->wanted[i].is_binary;
  *out_response = (response){
      .content_type = has_binary ? "application/octet-stream" : "application/json",
      .body = has_binary ? memmove(self->block + self->json_room - json_size, self->block, json_size)
                         : self->block,
      .size = json_size + self->binary_size,
      .block = self->block,
      .free_block = memory_free,
      .json_size = has_binary ? json_size : 0};
  self->block = NULL;
  return true;
}

void answer_release(answer *self) {
  memory_free(self->block);
}
