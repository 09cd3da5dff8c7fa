/* The application's code inside a model: custom calls and callbacks. */
#pragma once

#include "failure.h"
#include "settings.h"

/* Loads each --ffi library, and sends a model's debug prints to the log. Destroy it even after a failure. */
bool handlers_load(const word_list *specifications, xrt_registry **out_registry, failure *why);
