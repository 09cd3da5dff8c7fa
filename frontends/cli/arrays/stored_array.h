/* An array in a user's file. Its elements are read only once it is known to be wanted. */
#pragma once

#include <stdio.h>
#include <xrt.h>

typedef struct stored_array {
  xrt_array array; /* Its data is NULL unless the file has been read whole. */
  const char *path;
  const char *type_text; /* The type in XLA's words or, if XLA has none, in the file's. */
  size_t opaque_size;    /* The element size of a type that NumPy stores without a name, such as bfloat16. */
  bool is_explicit;      /* The user gave it its name, as NAME=FILE. */
  bool is_big_endian;
  bool is_column_major;
  /* For any other file: opens the array as a .npy stream, or returns NULL. */
  FILE *(*open)(const struct stored_array *stored);
  const void *location; /* For `open`. */
} stored_array;

typedef struct {
  stored_array *items;
  size_t count;
} stored_arrays;

/* Arrays in memory, to be stored. */
typedef struct {
  xrt_array *items;
  size_t count;
} array_list;

/* Adds a zeroed array, whose address holds until the next is added. */
stored_array *stored_arrays_add(stored_arrays *arrays);
