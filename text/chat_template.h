/* A conversation's prompt. Export reduces a Jinja template to what stands between one role's text and the
 * next one's, so a message's text is never read as part of the template. */
#pragma once

#include <jansson.h>

#include "text/tokenizer.h"

typedef enum chat_role { ROLE_SYSTEM, ROLE_USER, ROLE_ASSISTANT, ROLE_COUNT } chat_role;

typedef struct chat_message {
  chat_role role;
  text_view text;
} chat_message;

/* Also takes "developer", which is OpenAI's newer name for "system". */
bool chat_role_parse(const char *name, chat_role *out_role);

/* Checks the manifest's "chat", which the next function trusts. */
bool chat_template_check(const json_t *chat, const vocabulary *tables, xrt_error *error);

/* What the template leaves out of a turn once it lies in the past. */
typedef struct chat_omissions {
  size_t token_count;      /* The template's own tokens at the end of the prompt, such as <think>. */
  text_view reasoning_end; /* If it is not empty, the answer up to the last of these. */
} chat_omissions;

/* The text lies in `chat`, which may be NULL. */
chat_omissions chat_template_omissions(const json_t *chat);

/* Appends the prompt that asks for the assistant's next message. */
bool chat_template_encode(const json_t *chat, const tokenizer *words, const chat_message *messages,
                          size_t count, token_list *out, xrt_error *error);
