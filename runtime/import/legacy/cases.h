/* The cases of ThunkProto as JAX 0.9.0 writes them. This folder holds what only files from JAX 0.9 need. */
#pragma once

#include "runtime/base/bytes.h"

/* JAX 0.9.0 numbers cases 41 to 48 one lower, and nothing but their contents says so. */
uint32_t xrt_legacy_case_number(uint32_t number, xrt_bytes payload);

/* Its CUB sorts and its collectives also have other messages, which xrt does not read. */
bool xrt_legacy_case_is_unreadable(uint32_t number, bool is_renumbered, xrt_bytes payload);
