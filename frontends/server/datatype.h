/* The protocol's names for types, and their elements in JSON. */
#pragma once

#include <xrt.h>

/* Such as "FP32". A type that the protocol lacks keeps XLA's name, such as "c64", and has no JSON form. */
const char *datatype_name(xrt_type type);
bool datatype_has_json(xrt_type type);
/* This and the functions below are for the types that have. */
bool datatype_is_real(xrt_type type);

/* These return false if the value is of another kind, or out of the type's range. */
bool element_from_real(xrt_type type, double value, void *out_element);
bool element_from_integer(xrt_type type, int64_t value, void *out_element);
/* From a number's text, or from a string, which carries what many languages' JSON would round or refuse. */
bool element_from_text(xrt_type type, const char *text, size_t length, void *out_element);
/* From true or false, or the NaN, Infinity and -Infinity that Python's clients write. */
bool element_from_word(xrt_type type, const char *word, size_t length, void *out_element);

/* Writes enough digits to be read back exactly, and returns the end. */
char *element_print(xrt_type type, const void *element, char *text);
/* The most that it writes. */
size_t element_max_length(xrt_type type);
