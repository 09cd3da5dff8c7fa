#include "text/language.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { VERSION = 1, MAX_FILE_SIZE = 1 << 28, MAX_CONTEXT = 1 << 24 };

/* Up to this size a text is tokenized even if it cannot fit, so that the refusal can give its length. */
enum { ALWAYS_COUNTED_SIZE = 1 << 22 };
/* Tokens of white space can be far longer, but no prompt has this many bytes a token on average. */
enum { MAX_BYTES_PER_TOKEN = 128 };

static bool read_descriptor(int descriptor, byte_buffer *out) {
  struct stat status;
  if (fstat(descriptor, &status) != 0) return false;
  if (!S_ISREG(status.st_mode) || status.st_size > MAX_FILE_SIZE) {
    errno = S_ISREG(status.st_mode) ? EFBIG : EINVAL;
    return false;
  }
  size_t size = (size_t)status.st_size;
  if (!byte_buffer_reserve(out, size)) return false;
  ssize_t count = 1;
  while (out->size < size && count > 0) {
    count = TEMP_FAILURE_RETRY(read(descriptor, out->data + out->size, size - out->size));
    if (count > 0) out->size += (size_t)count;
  }
  return count >= 0;
}

static bool read_file(const char *folder, const char *name, byte_buffer *out, xrt_error *error) {
  char path[PATH_MAX];
  errno = ENAMETOOLONG;
  bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path;
  int descriptor = fits ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  bool is_read = descriptor >= 0 && read_descriptor(descriptor, out);
  if (!is_read) language_fail(error, XRT_IO_ERROR, "cannot read %s: %s", name, strerror(errno));
  if (descriptor >= 0) (void)close(descriptor);
  return is_read;
}

static json_t *find_entry(text_view manifest, xrt_error *error) {
  manifest = text_without_byte_order_mark(manifest);
  json_error_t fault;
  json_t *root = json_loadb(manifest.data, manifest.size, 0, &fault);
  json_t *entry = json_incref(json_object_get(root, "language"));
  if (!root) {
    language_fail(error, XRT_MALFORMED, "model.json is not JSON: %s", fault.text);
  } else if (!entry) {
    language_fail(error, XRT_INVALID_ARGUMENT,
                  "it is not a language model; xrt.language.export writes those");
  }
  json_decref(root);
  return entry;
}

bool language_is_in(const xrt_model *model) {
  const char *manifest = xrt_model_get_info(model)->manifest;
  xrt_error ignored;
  json_t *entry = manifest ? find_entry((text_view){manifest, strlen(manifest)}, &ignored) : NULL;
  bool is_there = entry != NULL;
  json_decref(entry);
  return is_there;
}

static bool load_tokenizer(language *self, const char *folder, const char *name, json_int_t checksum,
                           xrt_error *error) {
  if (strchr(name, '/')) return language_fail(error, XRT_MALFORMED, "the tokenizer must be in the folder");
  if (!read_file(folder, name, &self->file, error)) return false;
  if ((json_int_t)crc32_z(0, (const Bytef *)self->file.data, self->file.size) != checksum) {
    return language_fail(
        error, XRT_MALFORMED,
        "%s does not match model.json: it is damaged, or was replaced while the model loaded", name);
  }
  self->words = tokenizer_create(byte_buffer_view(&self->file), error);
  if (!self->words) return language_fail(error, error->status, "%s: %s", name, error->message);
  self->tables = tokenizer_vocabulary(self->words);
  return true;
}

static bool read_tokens(const language *self, const char *key, token_list *out, xrt_error *error) {
  const json_t *list = json_object_get(self->entry, key);
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *token = json_array_get(list, i);
    if (!json_is_integer(token) || !vocabulary_has(self->tables, json_integer_value(token))) {
      return language_fail(error, XRT_MALFORMED, "language.%s[%zu] is not a token", key, i);
    }
    if (!token_list_append(out, (int32_t)json_integer_value(token))) return language_fail_for_memory(error);
  }
  return json_is_array(list) || language_fail(error, XRT_MALFORMED, "language.%s is not a list", key);
}

static bool read_entry(language *self, const char *folder, xrt_error *error) {
  json_int_t version = json_integer_value(json_object_get(self->entry, "version"));
  if (version != VERSION) {
    return language_fail(error, XRT_UNSUPPORTED, "its language.version is %lld, and this xrt reads %d",
                         version, VERSION);
  }
  const char *name;
  json_int_t checksum, context, empty_prompt = NO_TOKEN;
  int reuses_cache, skips_space;
  json_error_t fault;
  if (json_unpack_ex(self->entry, &fault, 0, "{ss sI sI sb sb s?I}", "tokenizer", &name, "crc32", &checksum,
                     "context", &context, "reuses_cache", &reuses_cache, "skips_space", &skips_space,
                     "empty_prompt", &empty_prompt) != 0) {
    return language_fail(error, XRT_MALFORMED, "its language is damaged: %s", fault.text);
  }
  if (context < 2 || context > MAX_CONTEXT) {
    return language_fail(error, XRT_MALFORMED, "language.context must be from 2 to %d", MAX_CONTEXT);
  }
  if (!load_tokenizer(self, folder, name, checksum, error)) return false;
  if (empty_prompt != NO_TOKEN && !vocabulary_has(self->tables, empty_prompt)) {
    return language_fail(error, XRT_MALFORMED, "language.empty_prompt is not a token");
  }
  self->context = (size_t)context;
  self->reuses_cache = reuses_cache;
  self->skips_space = skips_space;
  self->empty_prompt = (int32_t)empty_prompt;
  self->max_text_size = self->context * MAX_BYTES_PER_TOKEN;
  if (self->max_text_size < ALWAYS_COUNTED_SIZE) self->max_text_size = ALWAYS_COUNTED_SIZE;
  self->chat = json_object_get(self->entry, "chat");
  self->omissions = chat_template_omissions(self->chat);
  return read_tokens(self, "stop_tokens", &self->stop_tokens, error) &&
         read_tokens(self, "prefix", &self->prefix, error) &&
         read_tokens(self, "suffix", &self->suffix, error) &&
         (!self->chat || chat_template_check(self->chat, self->tables, error));
}

language *language_open(const char *folder, const char *manifest, xrt_error *error) {
  language *self = calloc(1, sizeof *self);
  byte_buffer stored = {0};
  if (!self) {
    language_fail_for_memory(error);
  } else if (manifest) {
    self->entry = find_entry((text_view){manifest, strlen(manifest)}, error);
  } else if (read_file(folder, "model.json", &stored, error)) {
    self->entry = find_entry(byte_buffer_view(&stored), error);
  }
  free(stored.data);
  if (self && self->entry && read_entry(self, folder, error)) return self;
  language_fail(error, error->status, "%s: %s", folder, error->message);
  language_destroy(self);
  return NULL;
}

void language_destroy(language *self) {
  if (!self) return;
  tokenizer_destroy(self->words);
  free(self->file.data);
  free(self->stop_tokens.data);
  free(self->prefix.data);
  free(self->suffix.data);
  json_decref(self->entry);
  free(self);
}

static bool check_size(const language *self, size_t size, xrt_error *error) {
  return size <= self->max_text_size ||
         language_fail(error, XRT_INVALID_ARGUMENT,
                       "the prompt has %zu bytes, far more than the model's context of %zu tokens holds",
                       size, self->context);
}

static bool append_all(token_list *out, const token_list *tokens, xrt_error *error) {
  for (size_t i = 0; i < tokens->count; i++) {
    if (!token_list_append(out, tokens->data[i])) return language_fail_for_memory(error);
  }
  return true;
}

bool language_encode_text(const language *self, text_view text, token_list *out, xrt_error *error) {
  return check_size(self, text.size, error) && append_all(out, &self->prefix, error) &&
         tokenizer_encode(self->words, text, true, out, error) && append_all(out, &self->suffix, error);
}

bool language_encode_chat(const language *self, const chat_message *messages, size_t count, token_list *out,
                          xrt_error *error) {
  if (!self->chat) {
    return language_fail(error, XRT_INVALID_ARGUMENT,
                         "this model has no chat template; it only continues text");
  }
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += messages[i].text.size;
  return check_size(self, size, error) &&
         chat_template_encode(self->chat, self->words, messages, count, out, error);
}
