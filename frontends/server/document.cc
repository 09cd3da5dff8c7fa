/* Otherwise simdjson reads a few tokens past the end of a text whose brackets do not match. */
#define SIMDJSON_CHECK_EOF 1
#include <jansson.h>
#include <simdjson.h>

#include <cmath>
#include <new>
#include <string_view>

extern "C" {
#include "frontends/server/datatype.h"
#include "frontends/server/document.h"
#include "frontends/server/memory.h"
}

using simdjson::error_code;
using std::string_view;
namespace ondemand = simdjson::ondemand;

static_assert(DOCUMENT_PADDING >= simdjson::SIMDJSON_PADDING);

struct document {
  ondemand::parser parser;
  ondemand::document root;
  size_t reserved = 0;
  size_t value_count = 0;
  failure *why = nullptr;
};

namespace {

constexpr size_t MAX_VALUES = 1 << 17, MAX_DEPTH = 32;
/* Upper bounds on what the parser and the tree allocate. A tree is counted a group of values at a time. */
constexpr size_t BYTES_PER_CHARACTER = 7, BYTES_PER_VALUE = 320, VALUES_PER_GROUP = 256;

enum class place { ROOT, INPUTS, INPUT, OTHER };

bool is_good(error_code error, failure *why) {
  if (error == simdjson::MEMALLOC) return fail_for_memory(why);
  return !error || fail(why, FAILURE_INVALID, "the request is not JSON: %s", simdjson::error_message(error));
}

bool reserve(document *self, size_t size) {
  if (!memory_reserve(size, self->why)) return false;
  self->reserved += size;
  return true;
}

/* A scalar's text, or the bracket that opens a list or an object. */
string_view token_of(ondemand::value &value) {
  string_view token = value.raw_json_token();
  return token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
}

bool starts_with(ondemand::value &value, char first) {
  string_view token = value.raw_json_token();
  return !token.empty() && token[0] == first;
}

/* Lets the parser pass over a value. It would take punctuation, or a string before a colon, for the inside
 * of a container, and swallow a closing bracket that is not the value's own. */
bool pass_over(ondemand::value &value, failure *why) {
  if (starts_with(value, '"')) return is_good(value.get_raw_json_string().error(), why);
  for (char mark : string_view(",:]}")) {
    if (starts_with(value, mark)) return is_good(simdjson::TAPE_ERROR, why);
  }
  return true;
}

/* ---- The tree ---- */

json_t *build(document *self, ondemand::value value, place where, size_t depth);

json_t *allocated(json_t *value, failure *why) {
  if (!value) fail_for_memory(why);
  return value;
}

bool build_member(document *self, ondemand::field field, json_t *tree, place where, size_t depth) {
  string_view key;
  if (!is_good(field.unescaped_key().get(key), self->why)) return false;
  if (json_object_getn(tree, key.data(), key.size())) {
    return fail(self->why, FAILURE_INVALID, "the request has the key \"%.*s\" twice in one object",
                (int)std::min<size_t>(key.size(), 100), key.data());
  }
  bool is_data = where == place::INPUT && key == "data" && token_of(field.value()) != "null";
  place inner = where == place::ROOT && key == "inputs" ? place::INPUTS : place::OTHER;
  if (is_data && !pass_over(field.value(), self->why)) return false;
  json_t *member = is_data ? json_true() : build(self, field.value(), inner, depth + 1);
  return member && (json_object_setn_new_nocheck(tree, key.data(), key.size(), member) == 0 ||
                    fail_for_memory(self->why));
}

json_t *build_object(document *self, simdjson::simdjson_result<ondemand::object> opened, place where,
                     size_t depth) {
  ondemand::object object;
  if (!is_good(std::move(opened).get(object), self->why)) return nullptr;
  json_t *tree = allocated(json_object(), self->why);
  if (!tree) return nullptr;
  for (auto next : object) {
    if (is_good(next.error(), self->why) && build_member(self, next.value_unsafe(), tree, where, depth))
      continue;
    json_decref(tree);
    return nullptr;
  }
  return tree;
}

json_t *build_list(document *self, ondemand::value value, place where, size_t depth) {
  ondemand::array list;
  if (!is_good(value.get_array().get(list), self->why)) return nullptr;
  json_t *tree = allocated(json_array(), self->why);
  if (!tree) return nullptr;
  place inner = where == place::INPUTS ? place::INPUT : place::OTHER;
  for (auto next : list) {
    json_t *item =
        is_good(next.error(), self->why) ? build(self, next.value_unsafe(), inner, depth + 1) : nullptr;
    if (item && (json_array_append_new(tree, item) == 0 || fail_for_memory(self->why))) continue;
    json_decref(tree);
    return nullptr;
  }
  return tree;
}

json_t *build_scalar(ondemand::value value, failure *why) {
  string_view token = token_of(value), text;
  if (token == "null") return json_null();
  if (token == "true" || token == "false") return json_boolean(token == "true");
  if (starts_with(value, '"')) {
    if (!is_good(value.get_string().get(text), why)) return nullptr;
    if (text.find('\0') == string_view::npos)
      return allocated(json_stringn_nocheck(text.data(), text.size()), why);
    fail(why, FAILURE_INVALID, "a string of the request holds \\u0000");
    return nullptr;
  }
  int64_t integer = 0;
  uint64_t large = 0;
  double real = 0;
  if (!value.get_int64().get(integer)) return allocated(json_integer(integer), why);
  if (!value.get_uint64().get(large)) return allocated(json_stringn(token.data(), token.size()), why);
  if (!is_good(value.get_double().get(real), why)) return nullptr;
  bool is_whole = std::fabs(real) < 0x1p53 && real == std::trunc(real);
  return allocated(is_whole ? json_integer((json_int_t)real) : json_real(real), why);
}

json_t *build(document *self, ondemand::value value, place where, size_t depth) {
  if (depth > MAX_DEPTH) {
    fail(self->why, FAILURE_INVALID, "the request is nested more than %zu deep", MAX_DEPTH);
    return nullptr;
  }
  if (++self->value_count > MAX_VALUES) {
    fail(self->why, FAILURE_TOO_LARGE, "the request has more than %zu values outside its tensors' data",
         MAX_VALUES);
    return nullptr;
  }
  if (self->value_count % VALUES_PER_GROUP == 0 && !reserve(self, VALUES_PER_GROUP * BYTES_PER_VALUE)) {
    return nullptr;
  }
  if (starts_with(value, '{')) return build_object(self, value.get_object(), where, depth);
  if (starts_with(value, '[')) return build_list(self, value, where, depth);
  return build_scalar(value, self->why);
}

/* ---- The data ---- */

struct reader {
  const data_target *target;
  size_t element_size;
  bool is_real;
  size_t count;
  failure *why;
};

bool store(const reader *r, ondemand::value &value, char *element) {
  xrt_type type = r->target->type;
  double real = 0;
  int64_t integer = 0;
  if (r->is_real && !value.get_double().get(real)) return element_from_real(type, real, element);
  if (!r->is_real && !value.get_int64().get(integer)) return element_from_integer(type, integer, element);
  string_view text = token_of(value);
  if (starts_with(value, '"')) {
    return !value.get_string().get(text) && element_from_text(type, text.data(), text.size(), element);
  }
  /* Such as 1.0, or an integer past 63 bits. Its text is exact where a double is not. */
  if (!value.get_double().get(real)) return element_from_text(type, text.data(), text.size(), element);
  return element_from_word(type, text.data(), text.size(), element);
}

bool read_element(reader *r, ondemand::value &value) {
  const data_target *target = r->target;
  size_t index = r->count++;
  string_view token = value.raw_json_token();
  if (index >= target->element_count) return pass_over(value, r->why);
  if (store(r, value, target->elements + index * r->element_size)) return true;
  token = token.substr(0, std::min<size_t>(token.find_last_not_of(" \t\r\n") + 1, 90));
  token = token == "[" ? "a list" : token == "{" ? "an object" : token;
  return fail(r->why, FAILURE_INVALID, "input \"%s\": element %zu is %.*s, which %s cannot hold",
              target->name, index, (int)token.size(), token.data(), datatype_name(target->type));
}

bool fail_for_nesting(const reader *r, size_t axis) {
  return fail(r->why, FAILURE_INVALID, "input \"%s\": nested data needs lists of %lld along dimension %zu",
              r->target->name, (long long)r->target->dimensions[axis], axis);
}

/* The outermost list is flat unless its first item is a list. */
bool read_list(reader *r, ondemand::value &value, size_t axis) {
  const data_target *target = r->target;
  ondemand::array list;
  if (!starts_with(value, '[')) return fail_for_nesting(r, axis);
  if (!is_good(value.get_array().get(list), r->why)) return false;
  bool is_flat = axis == 0;
  int64_t length = 0;
  for (auto next : list) {
    if (!is_good(next.error(), r->why)) return false;
    ondemand::value item = next.value_unsafe();
    if (length++ == 0 && target->rank && starts_with(item, '[')) is_flat = false;
    if (!is_flat && length > target->dimensions[axis]) return fail_for_nesting(r, axis);
    if (!(is_flat || axis + 1 == target->rank ? read_element(r, item) : read_list(r, item, axis + 1)))
      return false;
  }
  if (!is_flat) return length == target->dimensions[axis] || fail_for_nesting(r, axis);
  return r->count == target->element_count ||
         fail(r->why, FAILURE_INVALID, "input \"%s\": the data has %zu elements, but its shape has %zu",
              target->name, r->count, target->element_count);
}

bool read_data(ondemand::value value, const data_target *target, failure *why) {
  reader r = {target, xrt_type_size(target->type), datatype_is_real(target->type), 0, why};
  return target->rank || starts_with(value, '[') ? read_list(&r, value, 0) : read_element(&r, value);
}

/* Calls `read` with the value of this key, which may be written with escapes. */
template <typename Read>
bool with_member(simdjson::simdjson_result<ondemand::object> opened, string_view wanted, failure *why,
                 Read read) {
  ondemand::object object;
  if (!is_good(std::move(opened).get(object), why)) return false;
  for (auto next : object) {
    string_view key;
    if (!is_good(next.unescaped_key().get(key), why)) return false;
    if (key == wanted) return read(next.value_unsafe().value());
  }
  return is_good(simdjson::NO_SUCH_FIELD, why);
}

}  // namespace

bool document_parse(const char *text, size_t size, document **out_document, json_t **out_tree, failure *why) {
  *out_tree = nullptr;
  document *self = *out_document = new (std::nothrow) document;
  if (!self) return fail_for_memory(why);
  self->why = why;
  if (string_view(text, size).substr(0, 3) == "\xef\xbb\xbf") text += 3, size -= 3;
  if (!reserve(self, size * BYTES_PER_CHARACTER) ||
      !is_good(self->parser.iterate(text, size, size + DOCUMENT_PADDING).get(self->root), why)) {
    return false;
  }
  ondemand::json_type type{};
  if (!is_good(self->root.type().get(type), why)) return false;
  if (type != ondemand::json_type::object)
    return fail(why, FAILURE_INVALID, "the request is not a JSON object");
  /* The parser assumes that the brackets close with the last token, and otherwise reads past it. */
  if (!is_good(self->root.raw_json().error(), why)) return false;
  if (self->root.current_location().error() != simdjson::OUT_OF_BOUNDS) {
    return fail(why, FAILURE_INVALID, "the request is not JSON: text follows its end");
  }
  self->root.rewind();
  *out_tree = build_object(self, self->root.get_object(), place::ROOT, 0);
  return *out_tree != nullptr;
}

bool document_read_data(document *self, const data_target *targets, size_t count, failure *why) {
  self->root.rewind();
  return with_member(self->root.get_object(), "inputs", why, [&](ondemand::value value) {
    ondemand::array inputs;
    if (!is_good(value.get_array().get(inputs), why)) return false;
    const data_target *target = targets;
    for (auto input : inputs) {
      auto read = [&](ondemand::value data) { return read_data(data, target, why); };
      if (!is_good(target < targets + count ? input.error() : simdjson::TAPE_ERROR, why)) return false;
      if (target->elements && !with_member(input.get_object(), "data", why, read)) return false;
      target++;
    }
    return is_good(target == targets + count ? simdjson::SUCCESS : simdjson::TAPE_ERROR, why);
  });
}

void document_destroy(document *self) {
  if (!self) return;
  size_t reserved = self->reserved;
  delete self;
  memory_unreserve(reserved);
}
