/* The protocol's names for types, and their elements in JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>
#include <xrt.h>

/* Such as "FP32". A type that the protocol lacks keeps XLA's name, such as "c64", and has no JSON form. */
const char *datatype_name(xrt_type type);
bool datatype_has_json(xrt_type type);

/* False if the value is of another kind, or out of the type's range. */
bool element_from_json(xrt_type type, const json_t *value, void *out_element);
/* With enough digits to be read back exactly. */
void element_print(xrt_type type, const void *element, FILE *file);
