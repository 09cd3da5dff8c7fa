/* Cuts an upload into chunks: runs of blocks, of one array or many, that share a pinned buffer. */
#pragma once

#include "runtime/weights/blocks.h"
#include "runtime/weights/upload.h"

/* A chunk passes this only if its one block does. */
enum { XRT_CHUNK_BYTES = 8 << 20 };

/* A block of an item; or, with a block of no size, the item's end. */
typedef struct {
  const xrt_upload_item *item;
  xrt_blocks block;
  xrt_block_runs runs;
  bool is_converted;             /* Otherwise it is read as the device wants it. */
  size_t read_size;              /* 0 if the block is another rank's, and its checksum is not wanted. */
  size_t pinned_at, original_at; /* In the chunk's buffers. */
} xrt_piece;

typedef struct {
  xrt_piece first;
  size_t piece_count;
  size_t pinned_size, original_size, scratch_size;
} xrt_chunk;

typedef struct {
  uint8_t *pinned;
  uint8_t *original; /* The converted blocks as they were read, and then scratch. */
} xrt_chunk_buffers;

/* Pieces follow each other until `item` is the end of the upload's. */
void xrt_piece_start(const xrt_upload *upload, xrt_piece *out_piece);
void xrt_piece_advance(const xrt_upload *upload, xrt_piece *piece);

static inline uint8_t *xrt_piece_as_read(const xrt_piece *piece, xrt_chunk_buffers buffers) {
  return piece->is_converted ? buffers.original + piece->original_at : buffers.pinned + piece->pinned_at;
}

/* Takes as many pieces as fit, from `next` on. */
void xrt_chunk_take(const xrt_upload *upload, xrt_piece *next, xrt_chunk *out_chunk);
/* Reads the chunk and converts it. Any thread may. */
xrt_status xrt_chunk_fill(const xrt_upload *upload, const xrt_chunk *chunk, xrt_chunk_buffers buffers,
                          xrt_error *error);
