/* XLA's split protos: one message as Riegeli records, the first a manifest that explains the others. */
#pragma once

#include "runtime/formats/riegeli.h"

enum { XRT_SPLIT_FIELD_LIMIT = 5 };

typedef struct {
  xrt_bytes message_name;
  xrt_records parts;                       /* Encoded messages, to be merged in order. */
  xrt_bytes fields[XRT_SPLIT_FIELD_LIMIT]; /* Top-level fields that were stored apart, by number. */
  uint32_t field_mask;                     /* Bit N is set if field N was. */
} xrt_split_proto;

xrt_status xrt_split_proto_read(xrt_bytes bytes, xrt_expansion *expansion, xrt_split_proto *out_proto,
                                xrt_error *error);
