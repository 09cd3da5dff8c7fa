/* How the sort, scan and selection kernels divide equal rows among their blocks, and how they order keys. */
#pragma once

#include <stdint.h>

enum {
  XRT_TILE_THREADS = 256,
  XRT_TILE_ITEMS = 16, /* For each thread. */
  XRT_TILE = XRT_TILE_THREADS * XRT_TILE_ITEMS,
  XRT_DIGIT_BITS = 8,
  XRT_DIGITS = 1 << XRT_DIGIT_BITS, /* One for each thread. */
};

/* A block takes either several whole rows that fit a tile, or one chunk of one row. */
typedef struct {
  uint64_t count;
  uint32_t length;
  uint32_t rows_per_block;
  uint32_t chunks; /* Of each row. */
  uint32_t chunk_length;
} xrt_rows;

/* Maps a key's bits to an unsigned number that sorts in the wanted order. */
typedef struct {
  uint64_t flip_if_positive, flip_if_negative; /* By the top bit. */
  uint32_t merges_zeros;                       /* -0.0 counts as 0.0. */
} xrt_key_order;
