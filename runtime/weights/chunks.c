#include "runtime/weights/chunks.h"

#include "runtime/formats/safetensors.h"

static void describe_block(xrt_piece *piece) {
  piece->runs.size = 0;
  if (piece->block.size) xrt_block_locate(&piece->block, &piece->runs);
  piece->read_size = piece->runs.size || piece->item->verifies ? piece->block.size : 0;
}

static void start_item(const xrt_upload *upload, xrt_piece *piece) {
  if (piece->item == upload->items + upload->count) return;
  const xrt_sharding *sharding = piece->item->weight->sharding;
  piece->is_converted = sharding->tile_count != 1 || !sharding->part->is_plain;
  xrt_blocks_start(sharding, upload->rank, XRT_CHUNK_BYTES, &piece->block);
  describe_block(piece);
}

void xrt_piece_start(const xrt_upload *upload, xrt_piece *out_piece) {
  *out_piece = (xrt_piece){.item = upload->items};
  start_item(upload, out_piece);
}

static size_t original_size(const xrt_piece *piece) {
  return piece->is_converted ? piece->read_size : 0;
}

void xrt_piece_advance(const xrt_upload *upload, xrt_piece *piece) {
  piece->pinned_at += piece->runs.size;
  piece->original_at += original_size(piece);
  if (piece->block.size) {
    xrt_blocks_advance(&piece->block);
    describe_block(piece);
  } else {
    piece->item++;
    start_item(upload, piece);
  }
}

static bool fits(const xrt_piece *piece) {
  return !piece->read_size || (!piece->pinned_at && !piece->original_at) ||
         XRT_MAX(piece->pinned_at + piece->runs.size, piece->original_at + original_size(piece)) <=
             XRT_CHUNK_BYTES;
}

void xrt_chunk_take(const xrt_upload *upload, xrt_piece *next, xrt_chunk *out_chunk) {
  next->pinned_at = next->original_at = 0;
  *out_chunk = (xrt_chunk){.first = *next};
  for (; next->item != upload->items + upload->count && fits(next); xrt_piece_advance(upload, next)) {
    out_chunk->piece_count++;
    out_chunk->scratch_size = XRT_MAX(out_chunk->scratch_size, original_size(next));
  }
  out_chunk->pinned_size = next->pinned_at;
  out_chunk->original_size = next->original_at;
}

xrt_status xrt_chunk_fill(const xrt_upload *upload, const xrt_chunk *chunk, xrt_chunk_buffers buffers,
                          xrt_error *error) {
  xrt_piece piece = chunk->first;
  for (size_t i = 0; i < chunk->piece_count; i++, xrt_piece_advance(upload, &piece)) {
    if (!piece.read_size) continue;
    const xrt_stored_array *stored = xrt_stored_array_of(piece.item->weight->array);
    uint8_t *read = xrt_piece_as_read(&piece, buffers);
    xrt_status status = xrt_file_read_at(&stored->owner->file, stored->offset + piece.block.offset, read,
                                         piece.read_size, error);
    if (status != XRT_OK) {
      xrt_error_prefix(error, "%s", stored->owner->path);
      return status;
    }
    if (piece.is_converted && piece.runs.size)
      xrt_block_convert(&piece.block, read, buffers.original + chunk->original_size,
                        buffers.pinned + piece.pinned_at);
  }
  return XRT_OK;
}
