/* How each floating-point type encodes NaN and infinity. */
#pragma once

#include <xrt.h>

#include "kernels/check.h"

/* All zeros for a type that has neither. For a complex type, those of its parts. */
xrt_float_classes xrt_float_classes_of(xrt_type type);
