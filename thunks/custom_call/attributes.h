/* A custom call's attributes, kept in the form that typed handlers take. */
#pragma once

#include "thunks/custom_call/call.h"

/* Decodes an AttributesMapProto. */
xrt_status xrt_attributes_decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_ffi_attributes *out_attributes);

/* NULL unless the call has an attribute of that name and kind. */
const void *xrt_attribute_find(const xrt_custom_call *call, const char *name, xrt_ffi_attribute_kind kind);

/* These fail if the attribute is absent or of another kind. An integer may have any width. */
xrt_status xrt_attribute_integer(xrt_decoder *decoder, const xrt_custom_call *call, const char *name,
                                 int64_t *out_value);
xrt_status xrt_attribute_flag(xrt_decoder *decoder, const xrt_custom_call *call, const char *name,
                              bool *out_value);
xrt_status xrt_attribute_text(xrt_decoder *decoder, const xrt_custom_call *call, const char *name,
                              const char **out_text);
