/* What a file in targets/ defines, and what it can call. */
#pragma once

#include "tests/formats/bytes.h"

/* ---- Each target defines these. ---- */

/* Tries one input. What it gets from tests/formats/bytes.h is released afterwards. */
void fuzz_one(xrt_bytes input);
/* Calls fuzz_add_seed for each input to start from. */
void fuzz_seeds(void);

/* A target whose inputs are protobuf messages also defines this as true, to have them mutated field by field.
 */
extern const bool fuzz_is_protobuf __attribute__((weak));

/* ---- For targets. ---- */

void fuzz_add_seed(xrt_bytes seed);
/* Visits the files that match a pattern under tests/fixtures, of which there must be some. */
void fuzz_for_each_fixture(const char *pattern, void (*visit)(xrt_bytes content));
/* Adds the fixtures' executables as bare protos, and the files that match the pattern in FUZZ_PROGRAMS. */
void fuzz_add_program_seeds(bool with_code);

#define FUZZ_CHECK(invariant) ((invariant) ? (void)0 : fuzz_fail(#invariant, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *invariant, const char *file, int line);

/* Reads every byte, so that the sanitizer checks the range. */
void fuzz_touch(const void *data, size_t size);
/* A failure must be one that a file can cause, and have a message. */
void fuzz_check_refusal(xrt_status status, const xrt_error *error);

/* ---- For the drivers. ---- */

/* Returns how many files matched. */
size_t fuzz_for_each_file(const char *pattern, void (*visit)(xrt_bytes content));
