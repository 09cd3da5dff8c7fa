/* Settings as every front end spells them. A parser's message follows the setting's name, as in
 * `--mode takes auto, graph or stream, not "fast"`. */
#pragma once

#include <xrt.h>

enum { COMMON_MAX_GPUS = 1024 };

xrt_status common_parse_backend(const char *text, xrt_backend *out_backend, xrt_error *error);
xrt_status common_parse_mode(const char *text, xrt_mode *out_mode, xrt_error *error);
/* A list such as "0,1,2". */
xrt_status common_parse_gpus(const char *text, int32_t out_ordinals[COMMON_MAX_GPUS], size_t *out_count,
                             xrt_error *error);

const char *common_backend_name(xrt_backend backend);
const char *common_mode_name(xrt_mode mode);
